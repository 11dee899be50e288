//===- Polls.h - Places where a long call can be stopped --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_POLLS_H
#define TAZZA_CODEGEN_HOST_POLLS_H

#include "mlir/IR/Builders.h"
#include "tazza/abi.h"

namespace mlir::tazza {

/// Builds a poll where the builder stands.
using PollBuilder = function_ref<void(tazza_poll)>;

/// Makes the loops of a function's `body`, and those of its long tasks, count
/// their work, and poll after each share of it. The runtime polls between tasks
/// by itself.
void insertPolls(ImplicitLocOpBuilder &b, Block &body, PollBuilder buildPoll);

/// If much work may come before `body` writes any of the buffers `results`,
/// marks both ends of that work.
void announceWrites(ImplicitLocOpBuilder &b, Block &body, ValueRange results,
                    PollBuilder buildPoll);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_POLLS_H
