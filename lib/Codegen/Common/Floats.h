//===- Floats.h - Converts between float types ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_FLOATS_H
#define TAZZA_CODEGEN_COMMON_FLOATS_H

#include "mlir/IR/Builders.h"

namespace mlir::tazza {

/// Extends or truncates a float or a vector of them, unless it has that type.
Value convertFloats(ImplicitLocOpBuilder &b, Value value, Type element);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_FLOATS_H
