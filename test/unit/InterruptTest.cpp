//===- InterruptTest.cpp - Tests of stopping a call -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/runtime.h"

#include <gmock/gmock.h>

#include <atomic>

static std::atomic<bool> isRequested;
static std::atomic<int64_t> numDone;

static void poll(tazza_frame *frame, tazza_poll kind) {
  frame->parallel_for(frame, nullptr, reinterpret_cast<void *>(kind), 0);
}

static void runTasks(tazza_frame *frame) {
  auto task = [](void *frame, int64_t) {
    isRequested = true;
    poll(static_cast<tazza_frame *>(frame), TAZZA_POLL);
    ++numDone;
  };
  frame->parallel_for(frame, task, frame, 1000);
}

/// Calls a function whose code is `body`, with an interrupt that is not yet
/// requested.
template <void (*body)(tazza_frame *)>
static tazza_status call(bool sparesResults) {
  tazza_function function = {};
  function.name = "f";
  function.run = [](tazza_frame *frame, const tazza_tensor *,
                    const tazza_tensor *, int64_t *) -> tazza_status {
    // A leak checker shows that this is released.
    frame->allocate(frame, 64);
    body(frame);
    return TAZZA_OK;
  };
  isRequested = false;
  numDone = 0;
  tazza_interrupt interrupt = {[](void *) -> int32_t { return isRequested; },
                               nullptr, sparesResults};
  tazza_set_interrupt(&interrupt);
  tazza_status status = tazza_call(&function, nullptr, nullptr, nullptr);
  EXPECT_EQ(tazza_set_interrupt(nullptr), &interrupt);
  return status;
}

TEST(Interrupt, LeavesTasksAtTheirPollsAndSkipsTheRest) {
  EXPECT_EQ(call<runTasks>(/*sparesResults=*/false), TAZZA_INTERRUPTED);
  EXPECT_EQ(numDone, 0);
}

TEST(Interrupt, SparesCodeThatSaysNothingOfItsResults) {
  EXPECT_EQ(call<runTasks>(/*sparesResults=*/true), TAZZA_OK);
  EXPECT_EQ(numDone, 1000);
}

static void runTasksOnScratch(tazza_frame *frame) {
  poll(frame, TAZZA_POLL_SCRATCH_FOLLOWS);
  runTasks(frame);
}

static void runTasksOnResults(tazza_frame *frame) {
  poll(frame, TAZZA_POLL_SCRATCH_FOLLOWS);
  poll(frame, TAZZA_POLL_RESULTS_FOLLOW);
  runTasks(frame);
}

TEST(Interrupt, SparesResultsButNotScratch) {
  EXPECT_EQ(call<runTasksOnScratch>(/*sparesResults=*/true), TAZZA_INTERRUPTED);
  EXPECT_EQ(call<runTasksOnResults>(/*sparesResults=*/true), TAZZA_OK);
  EXPECT_EQ(numDone, 1000);
}

namespace {
/// A call whose `shapes` and `run` each poll once.
struct ProvidedCall {
  /// Each part of the call is made under its own interrupt.
  tazza_status make(const tazza_interrupt *inShapes,
                    const tazza_interrupt *inRun) {
    tazza_function function = {};
    function.shapes =
        function.run = [](tazza_frame *frame, const tazza_tensor *,
                          const tazza_tensor *, int64_t *) -> tazza_status {
      frame->allocate(frame, 64);
      poll(frame, TAZZA_POLL);
      return TAZZA_OK;
    };
    auto provide = [](void *user, tazza_tensor *) -> tazza_status {
      auto &self = *static_cast<ProvidedCall *>(user);
      self.wasAsked = true;
      tazza_set_interrupt(self.next);
      return TAZZA_OK;
    };
    next = inRun;
    tazza_set_interrupt(inShapes);
    tazza_status status = tazza_call_with_provider(&function, nullptr, nullptr,
                                                   nullptr, provide, this);
    tazza_set_interrupt(nullptr);
    return status;
  }

  const tazza_interrupt *next = nullptr;
  bool wasAsked = false;
};
} // namespace

static int32_t alwaysStop(void *) { return true; }
static constexpr tazza_interrupt kStop = {alwaysStop, nullptr, false};
static constexpr tazza_interrupt kStopButSpare = {alwaysStop, nullptr, true};

TEST(Interrupt, StopsShapesBeforeAnyResultIsProvided) {
  ProvidedCall call;
  EXPECT_EQ(call.make(&kStopButSpare, nullptr), TAZZA_INTERRUPTED);
  EXPECT_FALSE(call.wasAsked);
}

TEST(Interrupt, IsTheOneThatTheProviderLeaves) {
  EXPECT_EQ(ProvidedCall().make(nullptr, &kStop), TAZZA_INTERRUPTED);
  EXPECT_EQ(ProvidedCall().make(nullptr, &kStopButSpare), TAZZA_OK);
}
