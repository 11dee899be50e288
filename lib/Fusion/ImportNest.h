//===- ImportNest.h - Restates a user's linalg.generic ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_IMPORTNEST_H
#define TAZZA_FUSION_IMPORTNEST_H

#include "Fusion/Memory.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tazza {

/// The tensors that have to be in memory for `nest` to be imported.
SmallVector<Value> getTensorsRead(linalg::GenericOp nest);

/// Builds the nest anew, on storage types, and adds its results to `memory`.
///
/// Back ends run a body on lanes whose results they drop, and take an `index`
/// for a size. So the new body cannot trap or read outside a tensor, whatever
/// its inputs, and does the user's arithmetic on indices in `i64`.
void importNest(ImplicitLocOpBuilder &builder, linalg::GenericOp nest,
                Memory &memory, SizeAnalysis &sizes);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_IMPORTNEST_H
