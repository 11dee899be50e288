//===- StorageOrder.h - Computes in the order of memory ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_STORAGEORDER_H
#define TAZZA_TRANSFORMS_STORAGEORDER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// Temporaries are row-major, so one between a channels-last argument and a
/// channels-last result would be transposed twice. Where all the arguments and
/// results that a run of primitives touches agree on an order of axes, this
/// rewrites the run in that order. Folding then cancels the transposes.
/// Returns whether anything changed.
bool adoptStorageOrder(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_STORAGEORDER_H
