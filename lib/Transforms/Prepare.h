//===- Prepare.h - Refuses other input, and inlines calls -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_PREPARE_H
#define TAZZA_TRANSFORMS_PREPARE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// What `--tazza-prepare` does.
LogicalResult prepare(ModuleOp module);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_PREPARE_H
