//===- Frame.h - The services lent to compiled code -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_FRAME_H
#define TAZZA_RUNTIME_CORE_FRAME_H

#include "core/FloatEnvironment.h"
#include "core/Interrupts.h"
#include "tazza/abi.h"

#include <optional>

namespace tazza::runtime {

/// The tazza_frame of one call. While it lives, the thread is in the default
/// floating-point environment; when it dies, so does the call's scratch memory.
/// Only the thread that made it may use it, but for the polls of its tasks.
class Frame : public tazza_frame {
public:
  /// Either pointer may be null.
  explicit Frame(const tazza_context *context,
                 const tazza_interrupt *interrupt = nullptr)
      : tazza_frame{
            allocateScratch, runLoop, countThreads, recordFailure, {}, {}, {}},
        context(context), interruption(interrupt) {}
  ~Frame() {
    if (newestScratch)
      releaseScratch();
  }
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;

  tazza_status run(tazza_code code, const tazza_tensor *arguments,
                   const tazza_tensor *results, int64_t *plan) {
    return interruption.isPossible()
               ? runInterruptibly(code, arguments, results, plan)
               : code(this, arguments, results, plan);
  }

  /// Runs a function's `run` only as long as it may ask for scratch memory.
  tazza_status runUntilScratchIsTaken(tazza_code code,
                                      const tazza_tensor *arguments,
                                      const tazza_tensor *results,
                                      int64_t *plan);

  /// The sum of what the frame has asked its allocator for.
  uint64_t getScratchBytes() const { return scratchBytes; }

  /// Gives the thread back to the application for as long as `provide` runs.
  tazza_status callProvider(tazza_provider provide, void *user,
                            tazza_tensor *results) {
    tazza_status status = callInOwnModes(provide, user, results);
    interruption.restart(getInterrupt());
    return status;
  }

  /// Assumes that results are being written, until the code says otherwise.
  void expectWrites() { mustFinish = interruption.sparesResults(); }

  /// Scratch memory that the host can use, whatever `allocate` gives.
  void *allocateOnHost(uint64_t bytes) { return allocateScratch(this, bytes); }

  /// The host cannot tell its own addresses from others.
  tazza_status checkPlacement(const tazza_tensor *arguments,
                              const tazza_tensor *results) const {
    return TAZZA_OK;
  }

protected:
  tazza_status callInOwnModes(tazza_provider provide, void *user,
                              tazza_tensor *results) {
    floatEnvironment.leave();
    tazza_status status = provide(user, results);
    floatEnvironment.enter();
    return status;
  }

private:
  struct Scratch;

  static void *allocateScratch(tazza_frame *base, uint64_t bytes);
  static void runLoop(tazza_frame *base, tazza_task task, void *closure,
                      int64_t count);
  static int64_t countThreads(tazza_frame *base);
  static void recordFailure(tazza_frame *base, const char *text,
                            const int64_t *values, int64_t numValues);

  tazza_status runInterruptibly(tazza_code code, const tazza_tensor *arguments,
                                const tazza_tensor *results, int64_t *plan);
  /// Nothing if the code was abandoned.
  std::optional<tazza_status> tryToRun(tazza_code code,
                                       const tazza_tensor *arguments,
                                       const tazza_tensor *results,
                                       int64_t *plan);
  void poll(tazza_poll kind);
  void print(const tazza_message &message);
  void dealTasks(tazza_task task, void *closure, int64_t count,
                 Interruption *heeded);
  bool hasOwnAllocator() const { return context && context->allocate; }
  void *allocateFromContext(uint64_t bytes) const;
  void release(void *memory) const;
  void releaseScratch();

  const tazza_context *context;
  Interruption interruption;
  bool mustFinish = false;
  bool stopsAfterScratch = false;
  Scratch *newestScratch = nullptr;
  uint64_t scratchBytes = 0;
  DefaultFloatEnvironment floatEnvironment;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_FRAME_H
