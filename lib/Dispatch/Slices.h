//===- Slices.h - The ops that values are computed from ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_SLICES_H
#define TAZZA_DISPATCH_SLICES_H

#include "mlir/IR/Operation.h"

namespace mlir::tazza {

/// The ops that `values` are computed from, each after those that it needs. The
/// search does not enter an op for which `follow` is false. Unlike upstream's
/// `getBackwardSlice`, this takes no stack for a long chain.
SmallVector<Operation *> getSlice(ValueRange values,
                                  function_ref<bool(Operation *)> follow);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_SLICES_H
