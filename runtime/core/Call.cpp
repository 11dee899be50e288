//===- Call.cpp - Calling a compiled function -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Call.h"

#include "core/Frame.h"
#include "core/TensorChecks.h"
#include "core/cuda/DeviceFrame.h"
#include "tazza/runtime.h"

using namespace tazza::runtime;

/// Runs `body` on a frame of the kind that the function needs.
template <typename Body>
static tazza_status withFrame(const tazza_function &function,
                              const tazza_context *context, Body body) {
#ifndef TAZZA_WITHOUT_CUDA
  if (function.device_code) {
    cuda::DeviceFrame frame(function);
    if (tazza_status status = frame.open(context))
      return status;
    return frame.close(body(frame));
  }
#endif
  Frame frame(context, getInterrupt());
  return body(frame);
}

/// Runs `body` on a frame and on room for the function's plan.
template <typename Body>
static tazza_status withFrameAndPlan(const tazza_function &function,
                                     const tazza_context *context, Body body) {
  return withFrame(function, context, [&](auto &frame) -> tazza_status {
    constexpr int64_t kSmallPlanSize = 64;
    int64_t smallPlan[kSmallPlanSize];
    int64_t *plan = smallPlan;
    if (function.plan_size > kSmallPlanSize)
      plan = static_cast<int64_t *>(
          frame.allocateOnHost(function.plan_size * sizeof(int64_t)));
    return plan ? body(frame, plan) : TAZZA_ERROR_MEMORY;
  });
}

namespace {
/// Where `run` is to follow `shapes`.
enum class RunFrame { Same, Another };
} // namespace

static tazza_status makePlan(const tazza_function &function, auto &frame,
                             const tazza_tensor *arguments, int64_t *plan,
                             RunFrame runFrame) {
  if (tazza_status status = frame.checkPlacement(arguments, nullptr))
    return status;
  if (!function.shapes)
    return TAZZA_OK;
  // The caller's own results would not do: it may have none, and pass null.
  static constexpr tazza_tensor kUnread = {};
  return frame.run(function.shapes, arguments,
                   runFrame == RunFrame::Same ? nullptr : &kUnread, plan);
}

static tazza_status run(const tazza_function &function, auto &frame,
                        const tazza_tensor *arguments,
                        const tazza_tensor *results, int64_t *plan) {
  if (tazza_status status = frame.checkPlacement(nullptr, results))
    return status;
  frame.expectWrites();
  return frame.run(function.run, arguments, results, plan);
}

tazza_status tazza_prepare(const tazza_function *function,
                           const tazza_context *context,
                           const tazza_tensor *arguments, tazza_tensor *results,
                           int64_t *plan) {
  if (tazza_status status = checkArguments(*function, arguments))
    return status;
  auto prepare = [&](auto &frame, int64_t *plan) {
    if (tazza_status status =
            makePlan(*function, frame, arguments, plan, RunFrame::Another))
      return status;
    return describeResults(*function, plan, results);
  };
  if (!plan)
    return withFrameAndPlan(*function, context, prepare);
  return withFrame(*function, context,
                   [&](auto &frame) { return prepare(frame, plan); });
}

tazza_status tazza_execute(const tazza_function *function,
                           const tazza_context *context,
                           const tazza_tensor *arguments,
                           const tazza_tensor *results, int64_t *plan) {
  if (tazza_status status = checkResultData(*function, results))
    return status;
  return withFrame(*function, context, [&](auto &frame) {
    return run(*function, frame, arguments, results, plan);
  });
}

/// Makes a whole call on one frame. `settleResults` gets the frame and the
/// plan, and leaves the results fit to be written.
template <typename Settle>
static tazza_status
callOnOneFrame(const tazza_function &function, const tazza_context *context,
               const tazza_tensor *arguments, const tazza_tensor *results,
               Settle settleResults) {
  if (tazza_status status = checkArguments(function, arguments))
    return status;
  return withFrameAndPlan(function, context, [&](auto &frame, int64_t *plan) {
    if (tazza_status status =
            makePlan(function, frame, arguments, plan, RunFrame::Same))
      return status;
    if (tazza_status status = settleResults(frame, plan))
      return status;
    return run(function, frame, arguments, results, plan);
  });
}

tazza_status tazza_call(const tazza_function *function,
                        const tazza_context *context,
                        const tazza_tensor *arguments,
                        const tazza_tensor *results) {
  auto check = [&](auto &, const int64_t *plan) {
    if (tazza_status status = checkWrittenArguments(*function, arguments))
      return status;
    return checkResults(*function, plan, arguments, results);
  };
  return callOnOneFrame(*function, context, arguments, results, check);
}

tazza_status tazza_call_with_provider(const tazza_function *function,
                                      const tazza_context *context,
                                      const tazza_tensor *arguments,
                                      tazza_tensor *results,
                                      tazza_provider provide, void *user) {
  auto obtain = [&](auto &frame, const int64_t *plan) {
    if (tazza_status status = describeResults(*function, plan, results))
      return status;
    if (tazza_status status = frame.callProvider(provide, user, results))
      return status;
    return checkResultData(*function, results);
  };
  return callOnOneFrame(*function, context, arguments, results, obtain);
}

tazza_status tazza::runtime::measureScratch(const tazza_function &function,
                                            const tazza_context *context,
                                            const tazza_tensor *arguments,
                                            tazza_tensor *results,
                                            uint64_t &bytes) {
  if (tazza_status status = checkArguments(function, arguments))
    return status;
  return withFrameAndPlan(function, context, [&](auto &frame, int64_t *plan) {
    if (tazza_status status =
            makePlan(function, frame, arguments, plan, RunFrame::Same))
      return status;
    if (tazza_status status = describeResults(function, plan, results))
      return status;
    tazza_status status =
        frame.runUntilScratchIsTaken(function.run, arguments, results, plan);
    bytes += frame.getScratchBytes();
    return status;
  });
}
