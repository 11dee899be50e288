//===- Parker.h - Where a thread waits: spinning, then asleep ---*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_PARKER_H
#define TAZZA_RUNTIME_CORE_PARKER_H

#include "core/Interrupts.h"

#include <atomic>
#include <stdint.h>

namespace tazza::runtime {

/// Reads a monotonic clock.
int64_t getNanoseconds();

/// Lets one thread wait for a condition that others make true. Waking a sleeper
/// takes longer than a short kernel, so the thread spins first.
class Parker {
public:
  /// Returns once `isReady()`, which must read with sequential consistency.
  /// Given an `interruption`, the thread wakes now and then to ask it.
  template <typename Predicate>
  void waitUntil(Predicate isReady, int64_t spinNanoseconds,
                 Interruption *interruption = nullptr) {
    // A thread woken too late for one loop spins again, to catch the next.
    while (!spinUntil(isReady, spinNanoseconds)) {
      isAsleep = true;
      if (!isReady())
        sleep(/*isBrief=*/interruption);
      isAsleep = false;
      if (interruption)
        interruption->isRequested();
    }
  }

  /// Wakes the thread, with no system call unless it is asleep.
  void wake() {
    if (isAsleep && isAsleep.exchange(false))
      interruptSleep();
  }

  /// Forgets a thread that no longer exists.
  void reset() { isAsleep = false; }

private:
  template <typename Predicate>
  static bool spinUntil(Predicate isReady, int64_t nanoseconds) {
    if (isReady())
      return true;
    int64_t start = getNanoseconds();
    while (!isReady()) {
      int64_t elapsed = getNanoseconds() - start;
      if (elapsed > nanoseconds)
        return false;
      relax(elapsed);
    }
    return true;
  }

  static void relax(int64_t elapsedNanoseconds);
  void sleep(bool isBrief);
  void interruptSleep();

  /// A futex, which must have 32 bits.
  std::atomic<uint32_t> isAsleep = false;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_PARKER_H
