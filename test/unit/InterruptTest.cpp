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
