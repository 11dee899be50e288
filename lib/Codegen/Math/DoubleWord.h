//===- DoubleWord.h - Arithmetic that keeps its error -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_MATH_DOUBLEWORD_H
#define TAZZA_CODEGEN_MATH_DOUBLEWORD_H

#include "Codegen/Math/Expr.h"

namespace mlir::tazza::expansion {

/// The unevaluated sum of a float and a far smaller one. Where `high` is not
/// finite, `low` means nothing.
struct DoubleWord {
  Expr high;
  Expr low;
};

DoubleWord exactSum(Expr a, Expr b);
/// As `exactSum`, in half the ops. `large` is zero, or no smaller in exponent.
DoubleWord exactOrderedSum(Operand large, Expr small);
/// Exact unless a factor or the product is near either end of the type's range.
DoubleWord exactProduct(Expr a, Expr b);
/// c - a * b, rounded once, for a `c` within a factor of two of the product.
Expr subtractProduct(Expr c, Expr a, Expr b);

DoubleWord multiply(DoubleWord a, Expr b);
DoubleWord multiply(DoubleWord a, DoubleWord b);

} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_DOUBLEWORD_H
