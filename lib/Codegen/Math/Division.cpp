//===- Division.cpp - Exact division by a reciprocal ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A product with the rounded reciprocal, corrected once by its remainder, is
// the rounded quotient unless a step leaves the normal range: Brisebarre,
// Muller and Raina, "Accelerating correctly rounded floating-point division
// when the divisor is known in advance" (2004).

#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza::expansion {

Expr divideByReciprocal(Expr x, Expr divisor, Expr scalar) {
  // A negative divisor would get the sign of a zero wrong.
  Expr isLarge = scalar > 0x1p-60;
  Expr reciprocal = select(isLarge & (scalar < 0x1p60), 1 / scalar, NAN);
  reciprocal = x.create<vector::BroadcastOp>(x.getValue().getType(),
                                             reciprocal.getValue());
  Expr rough = x * reciprocal;
  Expr excess = mulAdd(rough, divisor, -x);
  Expr quotient = mulAdd(-excess, reciprocal, rough);

  // An overflow on the way gives NaN. Only an x of at most 2^-63 can underflow,
  // and its top exponent bits are clear. Subtracting 1 sets them for a zero.
  Expr isTiny = ((x.asBits() - 1) & 0x60000000) == 0;
  ifAnyLane(isTiny | isNaN(quotient), {&quotient},
            [&] { quotient = x / divisor; });
  return quotient;
}

} // namespace mlir::tazza::expansion
