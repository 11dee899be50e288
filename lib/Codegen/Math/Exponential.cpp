//===- Exponential.cpp - exp and the functions built on it ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Constants.h"
#include "Codegen/Math/Functions.h"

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

static Reduced reduce(Expr x, int exponentOffset) {
  Whole n = roundProduct(x, log2e, exponentOffset);
  for (double part : x.pick(kLn2F32, kLn2F64))
    x = mulAdd(n.value, -part, x);
  return {n.bits, x};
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

static Expr expWith(Expr x, ArrayRef<double> coefficients) {
  auto [exponent, r] = reduce(clampForScale(x), 2 * x.getFormat().bias);
  return scale(mulAdd(r, polynomial(r, coefficients), 1), exponent);
}

Expr exp(Expr x) { return expWith(x, x.pick(kExpF32, kExpF64)); }

Expr shortExp(Expr x) { return expWith(x, kShortExpF64); }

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

/// expm1(x) * 2^shift, for an x whose exp(x) * 2^shift is a normal number.
static Expr boundedExpm1(Expr x, int shift = 0) {
  Format format = x.getFormat();
  auto [exponent, r] = reduce(x, format.bias + shift);
  Expr quadratic = polynomial(r, x.pick(kExpm1F32, kExpm1F64));
  Expr expm1R = mulAdd(r * r, quadratic, r);
  Expr power = powerOfTwo(exponent, format);
  return mulAdd(power, expm1R, power - std::ldexp(1.0, shift));
}

Expr expm1(Expr x) {
  Format format = x.getFormat();
  Expr clamped = atMost(atLeast(x, -(format.precision + 2) * ln2),
                        (format.bias + 1.25) * ln2);
  // Halving keeps 2^n finite for the largest results, but would cost a denormal
  // its last bit.
  Expr result = boundedExpm1(clamped, /*shift=*/-1) * 2;
  return select(abs(x) < std::ldexp(1.0, -format.precision), x, result);
}

Expr tanh(Expr x) {
  // From this limit on, adding 2 changes nothing and the quotient is 1.
  double limit = (x.getFormat().precision + 4) * ln2 / 2;
  Expr grown = boundedExpm1(atMost(abs(x), limit) * 2);
  return copySign(grown / (grown + 2), x);
}

Expr erf(Expr x) {
  // -log(1 - erf(x)) is so smooth that one polynomial serves the whole range.
  Expr a = atMost(abs(x), x.pick(kErfLimitF32, kErfLimitF64));
  Expr decay = mulAdd(a, polynomial(a, x.pick(kErfF32, kErfF64)), a);
  return copySign(boundedExpm1(-decay), x);
}

} // namespace mlir::tazza::expansion
