//===- Remainder.cpp - The exact remainder of floats ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"

namespace mlir::tazza::expansion {

/// The most bits of a quotient for which `subtractMultiple` is exact.
static int getQuotientBits(Expr x) {
  int precision = x.getFormat().precision;
  return x.getFeatures().hasFMA ? precision - 2 : precision / 2;
}

/// x - quotient * divisor.
static Expr subtractMultiple(Expr x, Expr quotient, Expr divisor) {
  Expr negated = -quotient;
  if (x.getFeatures().hasFMA)
    return mulAdd(negated, divisor, x);
  int64_t mask = -(int64_t{1} << getQuotientBits(x));
  Expr high = (divisor.asBits() & mask).asFloat();
  x = mulAdd(negated, high, x);
  return mulAdd(negated, divisor - high, x);
}

/// y times the power of two that brings it to at least the exponent of x.
static Expr alignExponent(Expr y, Expr x) {
  Format format = y.getFormat();
  Expr isDenormal = y < format.getSmallestNormal();
  y = y * select(isDenormal, y.splat(std::ldexp(1.0, format.precision)), 1);
  Expr exponent = atLeast(x, y).asBits() & format.getExponentMask();
  return (exponent | (y.asBits() & format.getFractionMask())).asFloat();
}

Expr fmod(Expr x, Expr y) {
  Expr dividend = abs(x);
  Expr isFinite = dividend < INFINITY;
  // Where the result is NaN, so is the divisor, which ends the loop at once.
  Expr divisor = select(isFinite & (y != 0), abs(y), NAN);

  // Long division, by ever smaller multiples of the divisor.
  Expr remainder = dividend;
  Expr multiple = alignExponent(divisor, dividend);
  repeatWhileAnyLane({&remainder, &multiple}, [&] {
    multiple = multiple * std::ldexp(1.0, 1 - getQuotientBits(x));
    Expr hasMore = multiple > divisor;
    multiple = select(hasMore, multiple, divisor);
    remainder =
        subtractMultiple(remainder, floor(remainder / multiple), multiple);
    // The division may have rounded up to a whole number.
    remainder = select(remainder < 0, remainder + multiple, remainder);
    return hasMore;
  });
  return select(divisor == INFINITY, x, copySign(remainder, x));
}

} // namespace mlir::tazza::expansion
