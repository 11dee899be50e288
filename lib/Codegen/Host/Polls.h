//===- Polls.h - Places where a long call can be stopped --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_POLLS_H
#define TAZZA_CODEGEN_HOST_POLLS_H

#include "mlir/IR/Builders.h"

namespace mlir::tazza {

/// Makes the loops of a function's `body`, and those of its long tasks, count
/// their work, and poll after each share of it. The runtime polls between tasks
/// by itself. `buildPoll` builds a poll where the builder stands.
void insertPolls(ImplicitLocOpBuilder &b, Block &body, bool isHost,
                 function_ref<void()> buildPoll);

/// The first op of `body` that may write any of `buffers`, or else its last.
Operation *findFirstWriter(Block &body, ValueRange buffers);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_POLLS_H
