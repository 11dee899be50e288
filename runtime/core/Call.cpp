//===- Call.cpp - Calling a compiled function -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Frame.h"
#include "core/TensorChecks.h"
#include "tazza/runtime.h"

using namespace tazza::runtime;

tazza_status tazza_prepare(const tazza_function *function,
                           const tazza_context *context,
                           const tazza_tensor *arguments, tazza_tensor *results,
                           int64_t *plan) {
  if (tazza_status status = checkArguments(*function, arguments))
    return status;
  if (function->shapes) {
    Frame frame(context);
    if (tazza_status status =
            function->shapes(&frame, arguments, results, plan))
      return status;
  }
  return describeResults(*function, plan, results);
}

tazza_status tazza_execute(const tazza_function *function,
                           const tazza_context *context,
                           const tazza_tensor *arguments,
                           const tazza_tensor *results, int64_t *plan) {
  if (tazza_status status = checkResultData(*function, results))
    return status;
  Frame frame(context);
  return function->run(&frame, arguments, results, plan);
}

tazza_status tazza_call(const tazza_function *function,
                        const tazza_context *context,
                        const tazza_tensor *arguments,
                        const tazza_tensor *results) {
  if (tazza_status status = checkArguments(*function, arguments))
    return status;

  Frame frame(context);
  constexpr int64_t kSmallPlanSize = 64;
  int64_t smallPlan[kSmallPlanSize];
  int64_t *plan = smallPlan;
  if (function->plan_size > kSmallPlanSize) {
    plan = static_cast<int64_t *>(
        frame.allocate(&frame, function->plan_size * sizeof(int64_t)));
    if (!plan)
      return TAZZA_ERROR_MEMORY;
  }

  if (function->shapes)
    if (tazza_status status =
            function->shapes(&frame, arguments, results, plan))
      return status;
  if (tazza_status status = checkResults(*function, plan, arguments, results))
    return status;
  return function->run(&frame, arguments, results, plan);
}
