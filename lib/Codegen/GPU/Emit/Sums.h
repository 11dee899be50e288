//===- Sums.h - Adding terms of any type ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_EMIT_SUMS_H
#define TAZZA_CODEGEN_GPU_EMIT_SUMS_H

#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::tazza::simt {

/// Adds two floats or two integers.
inline Value add(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  return ArithBuilder(b, b.getLoc()).add(lhs, rhs);
}

/// What many terms are summed in.
inline Type getTotalType(Type term) {
  return term.isF32() ? Float64Type::get(term.getContext()) : term;
}

/// Widens or narrows a float, or the bits of an integer.
inline Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  return convertScalarToDtype(b, b.getLoc(), value, type,
                              /*isUnsignedCast=*/true);
}

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_EMIT_SUMS_H
