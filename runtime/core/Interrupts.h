//===- Interrupts.h - Leaving compiled code early ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_INTERRUPTS_H
#define TAZZA_RUNTIME_CORE_INTERRUPTS_H

#include "tazza/runtime.h"

#include <atomic>

namespace tazza::runtime {

extern std::atomic<int32_t> numInterruptibleThreads;

/// As tazza_get_interrupt, but a small call would notice a thread-local access.
inline const tazza_interrupt *getInterrupt() {
  return numInterruptibleThreads.load(std::memory_order_relaxed) > 0
             ? tazza_get_interrupt()
             : nullptr;
}

/// Whether one call is to stop. Any of its threads may ask.
class Interruption {
public:
  /// `interrupt` may be null.
  explicit Interruption(const tazza_interrupt *interrupt)
      : interrupt(interrupt) {}

  /// Heeds `next` from now on. No other thread may be asking.
  void restart(const tazza_interrupt *next) {
    interrupt = next;
    wasRequested.store(false, std::memory_order_relaxed);
  }

  bool isPossible() const { return interrupt; }
  bool sparesResults() const { return interrupt && interrupt->spares_results; }

  /// Once true, it stays so until a restart.
  bool isRequested() {
    if (wasRequested.load(std::memory_order_relaxed))
      return true;
    if (!interrupt || !interrupt->is_requested(interrupt->user))
      return false;
    wasRequested.store(true, std::memory_order_relaxed);
    return true;
  }

private:
  const tazza_interrupt *interrupt;
  std::atomic<bool> wasRequested = false;
};

/// Runs task(closure, index). Returns false if that ended in `abandonCode`.
bool runAbandonably(tazza_task task, void *closure, int64_t index);

/// Jumps out of this thread's latest `runAbandonably`. Only compiled code may
/// lie in between: it owns nothing, so it needs no way to unwind.
[[noreturn]] void abandonCode();

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_INTERRUPTS_H
