//===- Call.cpp - Calling a compiled function -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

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

static tazza_status makePlan(const tazza_function &function, auto &frame,
                             const tazza_tensor *arguments,
                             const tazza_tensor *results, int64_t *plan) {
  if (tazza_status status = frame.checkPlacement(arguments, nullptr))
    return status;
  return function.shapes ? frame.run(function.shapes, arguments, results, plan)
                         : TAZZA_OK;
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
  if (tazza_status status = withFrame(*function, context, [&](auto &frame) {
        return makePlan(*function, frame, arguments, results, plan);
      }))
    return status;
  return describeResults(*function, plan, results);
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

tazza_status tazza_call(const tazza_function *function,
                        const tazza_context *context,
                        const tazza_tensor *arguments,
                        const tazza_tensor *results) {
  if (tazza_status status = checkArguments(*function, arguments))
    return status;

  return withFrame(*function, context, [&](auto &frame) -> tazza_status {
    constexpr int64_t kSmallPlanSize = 64;
    int64_t smallPlan[kSmallPlanSize];
    int64_t *plan = smallPlan;
    if (function->plan_size > kSmallPlanSize) {
      plan = static_cast<int64_t *>(
          frame.allocateOnHost(function->plan_size * sizeof(int64_t)));
      if (!plan)
        return TAZZA_ERROR_MEMORY;
    }

    if (tazza_status status =
            makePlan(*function, frame, arguments, results, plan))
      return status;
    if (tazza_status status = checkResults(*function, plan, arguments, results))
      return status;
    return run(*function, frame, arguments, results, plan);
  });
}
