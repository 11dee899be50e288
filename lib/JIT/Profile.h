//===- Profile.h - Times the dispatches of an executable --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_PROFILE_H
#define TAZZA_JIT_PROFILE_H

#include "Dispatch/Instrumentation.h"
#include "tazza/abi.h"
#include "llvm/Support/Error.h"

#include <chrono>
#include <deque>

namespace tazza::jit {

/// What the instrumented code of one executable has reported. That code holds
/// its address, and one thread at a time may run it.
class Profile {
public:
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;

  struct Event {
    const mlir::tazza::DispatchSite *site;
    /// It starts this long after its call.
    Microseconds start, duration;
    int64_t bytes, operations;
  };

  Profile() = default;
  Profile(const Profile &) = delete;
  Profile &operator=(const Profile &) = delete;

  /// Makes a module of dispatches report to this.
  llvm::Error instrument(mlir::ModuleOp module);

  /// The symbols that such code needs, with their addresses.
  static llvm::SmallVector<std::pair<std::string, const void *>> getHooks();

  size_t countCalls() const { return calls.size(); }

  /// The dispatches of the call whose kernels took the median time.
  llvm::ArrayRef<Event> getMedianCall() const;

private:
  static tazza_status enter(tazza_frame *frame, int64_t word, Profile *self);
  static tazza_status begin(tazza_frame *frame, int64_t word, Profile *self);
  static tazza_status end(tazza_frame *frame, int64_t word, Profile *self,
                          int64_t site, int64_t bytes, int64_t operations);

  std::vector<mlir::tazza::DispatchSite> sites;
  /// The latest calls.
  std::deque<std::vector<Event>> calls;
  Clock::time_point callStart, dispatchStart;
};

Profile::Microseconds sumDurations(llvm::ArrayRef<Profile::Event> events);

/// See tazza_executable_report.
llvm::Expected<std::string> formatReport(const Profile &profile,
                                         llvm::StringRef format);

} // namespace tazza::jit

#endif // TAZZA_JIT_PROFILE_H
