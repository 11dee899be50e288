//===- GilPolicy.h - When a call lets other threads run ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_GILPOLICY_H
#define TAZZA_PYTHON_GILPOLICY_H

#include "Errors.h"
#include "tazza/abi.h"

#include <nanobind/nanobind.h>

#include <chrono>
#include <unistd.h>

namespace tazza::python {

/// Python ends a daemon thread that asks for the GIL during shutdown by
/// unwinding its stack, which runs destructors without the GIL and aborts in
/// one. Whoever catches that calls this, as Python itself does from 3.14 on.
[[noreturn]] inline void sleepUntilExit() {
  while (true)
    pause();
}

/// Owns the result of a C API call that may trace or compile, which is where a
/// daemon thread is likely to be ended.
template <typename Call>
nb::object runPython(Call call) {
  PyObject *result;
  try {
    result = call();
  } catch (...) {
    sleepUntilExit();
  }
  return own(result);
}

/// Gives up the GIL while it lives.
class ReleasedGil {
public:
  ReleasedGil() : state(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil &) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state);
    } catch (...) {
      sleepUntilExit();
    }
  }

private:
  PyThreadState *state;
};

template <typename Work>
tazza_status runWithoutGil(const Work &work) {
  ReleasedGil released;
  return work();
}

/// Has a recurring piece of work run without the GIL, until it has proved
/// quicker than handing the GIL over. Sizes would not tell: a sum over a
/// broadcast reads and writes next to nothing, and may take seconds.
class GilPolicy {
public:
  using Clock = std::chrono::steady_clock;

  /// Learns from a run without the GIL.
  void record(tazza_status status, Clock::duration elapsed) {
    isQuick = status == TAZZA_OK && elapsed < kQuick;
    isBrief = status == TAZZA_OK && elapsed < kBrief;
  }

  bool hasProvedQuick() const { return isQuick; }

  /// Whether the work ends before anyone could want to interrupt it.
  bool hasProvedBrief() const { return isBrief; }

  /// Forgets what earlier runs showed.
  void reset() { isQuick = false; }

private:
  static constexpr std::chrono::microseconds kQuick{5};
  static constexpr std::chrono::milliseconds kBrief{5};

  bool isQuick = false;
  bool isBrief = false;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_GILPOLICY_H
