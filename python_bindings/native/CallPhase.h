//===- CallPhase.h - The GIL and signals around compiled code ---*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_CALLPHASE_H
#define TAZZA_PYTHON_CALLPHASE_H

#include "GilPolicy.h"
#include "Signals.h"

#include <optional>
#include <utility>

namespace tazza::python {

/// A stretch of a call in which compiled code runs: before its results are
/// made, or after. Python may be used only outside one. They begin and end in
/// the middle of a call of the runtime, so they cannot be scopes.
class CallPhase {
public:
  /// If `mayVary`, one run says nothing of how long the next will take. Unless
  /// the work is sure to be brief, Ctrl-C can stop it.
  void beginOnHost(GilPolicy &policy, bool mayVary, bool sparesResults) {
    if (mayVary || !policy.hasProvedBrief())
      watch.emplace(sparesResults, /*holdsGil=*/policy.hasProvedQuick());
    if (policy.hasProvedQuick())
      return;
    learner = &policy;
    released.emplace();
    start = GilPolicy::Clock::now();
  }

  /// A device can keep any call waiting, however quick the earlier ones were.
  /// Only its host's loops can be stopped.
  void beginOnDevice(bool mayVary, bool sparesResults) {
    if (mayVary)
      watch.emplace(sparesResults, /*holdsGil=*/false);
    released.emplace();
  }

  /// Ends the phase, if one has begun. Throws what a signal's handler or a
  /// print raised.
  void end(tazza_status status) {
    if (released || watch)
      returnToPython(status);
    if (PyErr_Occurred())
      throw nb::python_error();
  }

private:
  void returnToPython(tazza_status status) {
    GilPolicy *policy = std::exchange(learner, nullptr);
    auto stop = policy ? GilPolicy::Clock::now() : start;
    released.reset();
    if (policy)
      policy->record(status, stop - start);
    watch.reset();
  }

  std::optional<SignalWatch> watch;
  std::optional<ReleasedGil> released;
  /// The policy for which the phase is timed, if it is.
  GilPolicy *learner = nullptr;
  GilPolicy::Clock::time_point start;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_CALLPHASE_H
