//===- Signals.h - Ctrl-C during kernels and compiles -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_SIGNALS_H
#define TAZZA_PYTHON_SIGNALS_H

#include "Errors.h"
#include "GilPolicy.h"

#include <atomic>
#include <functional>
#include <optional>
#include <pthread.h>

namespace tazza::python {

/// While it lives, this thread's long calls run Python's signal handlers now
/// and then, and stop if one raises, whose exception is then Python's
/// current one. One that holds the GIL gives it up meanwhile.
class SignalWatch {
public:
  SignalWatch(bool sparesResults, bool holdsGil)
      : interrupt{isRequested, this, sparesResults},
        outer(tazza_set_interrupt(&interrupt)), holdsGil(holdsGil) {}
  SignalWatch(const SignalWatch &) = delete;
  ~SignalWatch() { tazza_set_interrupt(outer); }

private:
  static int32_t isRequested(void *self);
  void runHandlersIfDue();

  tazza_interrupt interrupt;
  const tazza_interrupt *outer;
  bool holdsGil;
  std::optional<ReleasedGil> released;
  pthread_t caller = pthread_self();
  /// In milliseconds. It is 0 until the first poll, which a short call lacks.
  int64_t dueTime = 0;
  std::atomic<bool> hasRaised = false;
};

/// Runs a step of the compiler without the GIL, and throws if it fails. A
/// terminal shows its progress.
///
/// One pass can take many seconds. So the main thread leaves the work to
/// another and runs signal handlers meanwhile. If one raises, the work is left
/// to end by itself, which is why it must own all that it uses, and no Python
/// object.
void runCompiler(std::function<tazza_status()> work);

} // namespace tazza::python

#endif // TAZZA_PYTHON_SIGNALS_H
