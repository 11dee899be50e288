//===- NamedSizes.h - The names of arguments and their sizes ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_NAMEDSIZES_H
#define TAZZA_TRANSFORMS_NAMEDSIZES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

LogicalResult verifyNames(func::FuncOp function);

/// These two are empty for what has no name.
StringRef getArgumentName(func::FuncOp function, unsigned position);
StringRef getSizeName(func::FuncOp function, unsigned position, unsigned axis);

/// Starts a function with checks that the sizes of each name are equal.
void checkNamedSizes(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_NAMEDSIZES_H
