//===- Logarithm.cpp - log and log1p --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Constants.h"
#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numbers>

namespace mlir::tazza::expansion {

namespace {
/// x = 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). Where
/// log(x) is not finite, `exponent` is that logarithm and `f` is still finite.
struct Decomposed {
  Expr exponent;
  Expr f;
};
} // namespace

static Decomposed decompose(Expr x) {
  Format format = x.getFormat();
  uint64_t unit = format.getExponentUnit();
  // A small integer in the fraction of this float adds itself to it, which is
  // how the exponent field is converted.
  double shifter = std::ldexp(1.0, format.fractionBits);
  uint64_t shifterBits = (format.bias + format.fractionBits) * unit;
  Expr offset = x.splat(shifter + format.bias);

  // The addition wraps all but the positive normal numbers to below the bound.
  auto bound = static_cast<int64_t>(2 * unit);
  ifAnyLane(x.asBits() + unit < bound, {&x, &offset}, [&] {
    Expr tiny = x < format.getSmallestNormal();
    offset = select(tiny, shifter + format.bias + format.precision, offset);
    offset = select(x == 0, INFINITY, offset);
    offset = select(x == INFINITY, -INFINITY, offset);
    offset = select(x >= 0, offset, NAN);
    x = select(tiny, x * std::ldexp(1.0, format.precision), x);
  });

  // Carry into the exponent from sqrt(2) on, in place of from 2.
  uint64_t one = format.bias * unit;
  auto carry = static_cast<uint64_t>((2 - std::numbers::sqrt2) * unit);
  Expr bits = x.asBits() + carry;
  Expr field = bits >> format.fractionBits;
  Expr exponent = (field | shifterBits).asFloat() - offset;
  Expr fraction = bits & format.getFractionMask();
  return {exponent, (fraction + (one - carry)).asFloat() - 1};
}

/// log1p(f) = 2 atanh(s) with s = f / (2 + f). It is written as a correction to
/// f, which is exact, so that the rounding of s hardly counts.
static Expr logByAtanh(Expr x) {
  auto [exponent, f] = decompose(x);
  Expr s = f / (f + 2);
  Expr square = s * s;
  Expr correction = mulAdd(square, polynomial(square, kAtanhF64), -f);
  return mulAdd(exponent, std::numbers::ln2, mulAdd(s, correction, f));
}

Expr log(Expr x) {
  if (x.getElementType().isF64())
    return logByAtanh(x);
  // At this precision, the longer polynomial is cheaper than a division.
  auto [exponent, f] = decompose(x);
  Expr quadratic = polynomial(f, kLogF32);
  return mulAdd(exponent, std::numbers::ln2, mulAdd(f * f, quadratic, f));
}

Expr shortLog2(Expr x) {
  Type f64 = x.getBuilder().getF64Type();
  auto [exponent, narrowF] = decompose(x);
  Expr f = narrowF.to<arith::ExtFOp>(f64);
  return mulAdd(f, polynomial(f, kShortLog2F64),
                exponent.to<arith::ExtFOp>(f64));
}

DoubleWord extendedLog(Expr x) {
  auto [exponent, f] = decompose(x);
  Expr s = f / (f + 2);
  DoubleWord square = exactProduct(s, s);

  // What 2 atanh(s) lacks because s is rounded is the division's remainder over
  // 1 + s. Ten bits of that are enough, which (1 - s) (1 + s^2) gives.
  Expr low = subtractProduct(mulAdd(s, -2, f), s, f);
  low = mulAdd(-s, low, low);
  low = mulAdd(square.high, low, low);

  DoubleWord factor = exactOrderedSum(
      kTwoThirdsF64[0], square.high * polynomial(square.high, kAtanhTailF64));
  factor.low = factor.low + kTwoThirdsF64[1];
  DoubleWord cubic = multiply(multiply(square, s), factor);

  DoubleWord series = exactOrderedSum(s * 2, cubic.high);
  DoubleWord total = exactOrderedSum(exponent * kLn2F64[0], series.high);
  low = low + cubic.low + series.low + total.low;
  return {total.high, mulAdd(exponent, kLn2F64[1], low)};
}

Expr log1p(Expr x) {
  Expr sum = x + 1;
  Expr result = log(sum);
  // Add what the sum lost, times the derivative.
  Expr corrected = result + (x - (sum - 1)) / sum;
  return copySign(select(abs(result) < INFINITY, corrected, result), x);
}

} // namespace mlir::tazza::expansion
