//===- Sinking.h - Computes values just where they are needed ---*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_SINKING_H
#define TAZZA_CODEGEN_HOST_SINKING_H

#include "mlir/IR/Block.h"

namespace mlir::tazza {

/// Moves each op of `block` that `maySink`, which is asked in order, to just
/// ahead of the first op that needs it, or erases it if none does. LLVM's time
/// grows with the square of the number of values that are live at once.
void sinkToFirstUses(Block &block, function_ref<bool(Operation *)> maySink);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_SINKING_H
