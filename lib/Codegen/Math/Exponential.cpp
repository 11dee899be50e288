//===- Exponential.cpp - exp and the functions built on it ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Constants.h"
#include "Codegen/Math/ControlFlow.h"
#include "Codegen/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <bit>
#include <numbers>

using std::numbers::ln2;
using std::numbers::log2e;

namespace mlir::tazza::expansion {

namespace {
/// x = n ln 2 + r, with |r| at most about ln 2 / 2.
struct Reduced {
  /// An integer whose low bits hold n plus an offset.
  Expr exponent;
  Expr r;
};
} // namespace

static Expr subtractLn2Times(Expr x, Expr n) {
  for (double part : x.pick(kLn2F32, kLn2F64))
    x = mulAdd(n, -part, x);
  return x;
}

static Reduced reduce(Expr x, int exponentOffset) {
  Whole n = roundProduct(x, log2e, exponentOffset);
  return {n.bits, subtractLn2Times(x, n.value)};
}

/// The power of two whose biased exponent is in the low bits of `exponent`.
static Expr powerOfTwo(Expr exponent, const Format &format) {
  return (exponent << format.fractionBits).asFloat();
}

/// Multiplies by 2^n, where `exponent` holds n plus twice the bias. Two factors
/// reach the denormals and infinity, and only the second one rounds.
static Expr scale(Expr x, Expr exponent) {
  Expr half = exponent >> 1;
  x = x * powerOfTwo(half, x.getFormat());
  return x * powerOfTwo(exponent - half, x.getFormat());
}

/// Brings x to where `scale` works. At the low end a factor is exactly zero, so
/// that masked-out logits do not pay for an underflow.
static Expr clampForScale(Expr x) {
  int bias = x.getFormat().bias;
  return atMost(atLeast(x, -2 * bias * ln2), (bias + 2) * ln2);
}

static Expr expOfReduced(Expr r) {
  return mulAdd(r, polynomial(r, r.pick(kExpF32, kExpF64)), 1);
}

/// exp of f32, for a target that scales in one instruction.
static Expr expByScaling(Expr x) {
  Format format = x.getFormat();
  Expr vanishes = x < -(format.bias + format.precision) * ln2;
  x = atMost(x, (format.bias + 2) * ln2);
  // The instruction needs n as a float too, and shares this conversion.
  constexpr float kShifter = 0x1.8p23;
  Expr n = mulAdd(x, log2e, kShifter).asBits() - std::bit_cast<int>(kShifter);
  Expr r = subtractLn2Times(x, n.to<arith::SIToFPOp>(x.getElementType()));
  // Scaling a zero spares masked-out logits the cost of an underflow.
  Value y = select(vanishes, 0, expOfReduced(r)).getValue();
  // llvm.intr.ldexp refuses a vector of exponents.
  ImplicitLocOpBuilder &b = x.getBuilder();
  return x.wrap(LLVM::CallIntrinsicOp::create(b, y.getType(),
                                              b.getStringAttr("llvm.ldexp"),
                                              ValueRange{y, n.getValue()})
                    .getResults());
}

Expr exp(Expr x) {
  // Doubles would spend what the instruction saves on converting its exponent.
  if (x.getFeatures().hasScaling && x.getElementType().isF32())
    return expByScaling(x);
  auto [exponent, r] = reduce(clampForScale(x), 2 * x.getFormat().bias);
  return scale(expOfReduced(r), exponent);
}

Expr expOfNonPositive(Expr x) {
  // At this bound the power of two is exactly zero.
  Format format = x.getFormat();
  x = atLeast(x, -format.bias * ln2);
  Whole n = roundProduct(x, log2e, format.bias);
  return expOfReduced(mulAdd(n.value, -ln2, x)) * powerOfTwo(n.bits, format);
}

Expr shortExp2(Expr x) {
  constexpr double kBeyondF32 = 200;
  x = atMost(atLeast(x, -kBeyondF32), kBeyondF32);
  Whole n = roundWhole(x, x.getFormat().bias);
  Expr r = x - n.value;
  Expr power = powerOfTwo(n.bits, x.getFormat());
  return mulAdd(power * r, polynomial(r, kShortExp2F64), power);
}

Expr extendedExp(DoubleWord x) {
  Expr high = clampForScale(x.high);
  Expr low = select(high == x.high, x.low, 0);
  Whole n = roundProduct(high, log2e, 2 * high.getFormat().bias);
  high = mulAdd(n.value, -kLn2F64[0], high);
  low = mulAdd(n.value, -kLn2F64[1], low);
  DoubleWord r = exactSum(high, low);

  DoubleWord linear = exactOrderedSum(1, r.high);
  Expr rest = mulAdd(r.low, linear.high, linear.low);
  Expr quadratic = polynomial(r.high, kExpm1F64);
  rest = mulAdd(r.high * r.high, quadratic, rest);
  return scale(linear.high + rest, n.bits);
}

Expr expm1(Expr x) {
  Format format = x.getFormat();
  Expr clamped = atMost(atLeast(x, -(format.precision + 2) * ln2),
                        (format.bias + 1.25) * ln2);
  // Halving keeps 2^n finite for the largest results, but would cost a denormal
  // its last bit.
  auto [exponent, r] = reduce(clamped, format.bias - 1);
  Expr quadratic = polynomial(r, x.pick(kExpm1F32, kExpm1F64));
  Expr expm1R = mulAdd(r * r, quadratic, r);
  Expr power = powerOfTwo(exponent, format);
  Expr result = mulAdd(power, expm1R, power - 0.5) * 2;
  return select(abs(x) < std::ldexp(1.0, -format.precision), x, result);
}

/// From here on, tanh rounds to 1.
static double getTanhLimit(Expr x) {
  return (x.getFormat().precision + 4) * ln2 / 2;
}

namespace {
/// tanh|x| is `u / divisor`, and 1 - tanh|x| is `2 * gap / divisor`.
struct TanhParts {
  Expr u;
  Expr gap;
  Expr divisor;
};
} // namespace

/// With 2|x| = n ln 2 + 2r and w = r / (1 - exp(-2r)), whose series is short,
/// tanh|x| = u / (u + 2 (w - r)), where u = (2^n - 1) w + r.
static TanhParts splitTanh(Expr x) {
  Format format = x.getFormat();
  Expr a = atMost(abs(x), getTanhLimit(x));
  Whole n = roundProduct(a, 2 * log2e, format.bias);
  // As n grows r counts for less, so one part of ln 2 is enough.
  Expr r = mulAdd(n.value, -ln2 / 2, a);
  Expr even = polynomial(r * r, x.pick(kCothF32, kCothF64));
  Expr w = mulAdd(r, mulAdd(r, even, 0.5), 0.5);
  Expr power = powerOfTwo(n.bits, format);
  Expr u = mulAdd(power - 1, w, r);
  Expr gap = w - r;
  return {u, gap, mulAdd(gap, 2, u)};
}

Expr tanh(Expr x) {
  TanhParts parts = splitTanh(x);
  return copySign(parts.u / parts.divisor, x);
}

Expr sechSquared(Expr x) {
  auto [u, gap, divisor] = splitTanh(x);
  Expr result = gap * (u + gap) * 4 / (divisor * divisor);
  Expr a = abs(x);
  Expr isFar = a > getTanhLimit(x);
  ifAnyLane(isFar, {&result}, [&] {
    // Squaring last keeps the digits of a denormal.
    Expr sech = exp(-a) * 2;
    result = select(isFar, sech * sech, result);
  });
  return result;
}

Expr erf(Expr x) {
  // -log2(1 - erf(x)) is so smooth that one polynomial serves the whole range.
  Expr a = atMost(abs(x), x.pick(kErfLimitF32, kErfLimitF64));
  Expr rate = polynomial(a, x.pick(kErfF32, kErfF64));
  Whole n = roundProduct(-a, rate, x.getFormat().bias);
  Expr r = mulAdd(a, rate, n.value);
  Expr power = powerOfTwo(n.bits, x.getFormat());
  Expr decay = polynomial(r, x.pick(kDecayF32, kDecayF64));
  return copySign(mulAdd(power * r, decay, 1 - power), x);
}

} // namespace mlir::tazza::expansion
