//===- Rounding.cpp - Roundings that a target may lack --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tazza::expansion {

Expr roundEven(Expr x) {
  if (x.getFeatures().hasRounding)
    return x.create<math::RoundEvenOp>(x.getValue());
  // From here on, every float is whole.
  double shifter = std::ldexp(1.0, x.getFormat().fractionBits);
  Expr a = abs(x);
  Expr rounded = copySign(a + shifter - shifter, x);
  return select(a < shifter, rounded, x);
}

Expr floor(Expr x) {
  if (x.getFeatures().hasRounding)
    return x.create<math::FloorOp>(x.getValue());
  Expr nearest = roundEven(x);
  return nearest - select(nearest > x, x.splat(1.0), 0);
}

Expr ceil(Expr x) {
  if (x.getFeatures().hasRounding)
    return x.create<math::CeilOp>(x.getValue());
  return -floor(-x);
}

/// Turns a rounding to nearest into a rounding to odd: an inexact result is
/// whichever neighbour has its last bit set. It then never looks like a tie, or
/// like an exact result, to a later rounding that drops two bits or more.
static Expr makeOdd(Expr nearest, Expr isInexact, Expr isTooLarge) {
  Expr bits = nearest.asBits();
  Expr truncated = select(isTooLarge, bits - 1, bits);
  return select(isInexact, truncated | 1, bits).asFloat();
}

Expr emulateFMA(Expr a, Expr b, Expr c) {
  Type f64 = a.getBuilder().getF64Type();
  Expr wideA = a.to<arith::ExtFOp>(f64);
  Expr product = wideA * b.to<arith::ExtFOp>(f64);
  auto [sum, error] = exactSum(product, c.to<arith::ExtFOp>(f64));
  Expr isInexact = abs(error) > 0;
  return makeOdd(sum, isInexact, sum * error < 0)
      .to<arith::TruncFOp>(a.getElementType());
}

Expr narrowToOdd(Expr x) {
  Expr nearest = x.to<arith::TruncFOp>(x.getBuilder().getF32Type());
  Expr after = abs(nearest.to<arith::ExtFOp>(x.getElementType()));
  Expr before = abs(x);
  Expr isInexact = after != before;
  return makeOdd(nearest, isInexact, after > before);
}

} // namespace mlir::tazza::expansion
