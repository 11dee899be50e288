//===- MathOps.cpp - The rarer math functions -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Most formulas work in float64, so narrower types come out rounded once. An
// op whose formula is more than a product or a choice has a derivative rule.

#include "HalfTurns.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tazza;
using std::numbers::ln2;
using std::numbers::pi;

/// From here on, x * x + 1 rounds to x * x.
static constexpr double kLarge = 0x1p28;

/// Whether the result needs every bit, and the whole range, of float64.
static bool isDouble(Operation *op) {
  return getDType(op->getResult(0)).isF64();
}

static Term getWideOperand(Composer &c, Operation *op, unsigned position = 0) {
  return Term(c, op->getOperand(position)).toFloat64();
}

static SmallVector<Value> narrowResult(Operation *op, Term y) {
  return {y.cast(getDType(op->getResult(0)))};
}

//===----------------------------------------------------------------------===//
// Signs and steps
//===----------------------------------------------------------------------===//

SmallVector<Value> TruncOp::decompose(Composer &c) {
  Term x(c, getX());
  return {where(x < 0, x.apply<CeilOp>(), x.apply<FloorOp>())};
}

SmallVector<Value> SignBitOp::decompose(Composer &c) {
  Type bits =
      c.getBuilder().getIntegerType(getDType(getX()).getIntOrFloatBitWidth());
  return {Term(c, c.create<BitcastOp>(getX(), bits)) < 0};
}

SmallVector<Value> HeavisideOp::decompose(Composer &c) {
  Term x(c, getLhs());
  return {where(x == 0, x.wrap(getRhs()), maximum(x.apply<SignOp>(), 0))};
}

SmallVector<Value> NextAfterOp::decompose(Composer &c) {
  Term x(c, getLhs()), target(c, getRhs());
  Type dtype = getDType(x);
  Type integer = c.getBuilder().getIntegerType(dtype.getIntOrFloatBitWidth());
  auto reinterpret = [&](Term value, Type type) {
    return value.wrap(c.create<BitcastOp>(Value(value), type));
  };
  // Zero steps outward, on the side of the target.
  Term bits = reinterpret(where(x == 0, copySign(x, target), x), integer);
  Term isInward = ((x > 0) & (target < x)) | ((x < 0) & (target > x));
  Term next = reinterpret(where(isInward, bits - 1, bits + 1), dtype);
  return {where((x < target) | (x > target), next,
                where(x.apply<IsNanOp>(), x, target))};
}

template <typename ExtremumOp>
static Value skipNan(Term a, Term b) {
  Term extremum = Term::apply<ExtremumOp>(a, b);
  extremum = where(b.apply<IsNanOp>(), a, extremum);
  return where(a.apply<IsNanOp>(), b, extremum);
}

SmallVector<Value> FmaxOp::decompose(Composer &c) {
  return {skipNan<MaximumOp>({c, getLhs()}, {c, getRhs()})};
}

SmallVector<Value> FminOp::decompose(Composer &c) {
  return {skipNan<MinimumOp>({c, getLhs()}, {c, getRhs()})};
}

//===----------------------------------------------------------------------===//
// Logarithms, powers and roots
//===----------------------------------------------------------------------===//

SmallVector<Value> Exp2Op::decompose(Composer &c) {
  return {c.apply<PowerOp>(2.0, getX())};
}

static SmallVector<Value> logToBase(Composer &c, Operation *op, double base,
                                    double inverseLog) {
  Term x = getWideOperand(c, op);
  Term y = log(x) * inverseLog;
  if (!isDouble(op))
    return narrowResult(op, y);
  // Code counts on whole answers for powers of the base.
  Term whole = y.apply<RoundOp>();
  return {where(Term::apply<PowerOp>(base, whole) == x, whole, y)};
}

SmallVector<Value> Log2Op::decompose(Composer &c) {
  return logToBase(c, *this, 2, std::numbers::log2e);
}

SmallVector<Value> Log10Op::decompose(Composer &c) {
  return logToBase(c, *this, 10, std::numbers::log10e);
}

SmallVector<Value> LogAddExpOp::decompose(Composer &c) {
  Term a = getWideOperand(c, *this), b = getWideOperand(c, *this, 1);
  // Equal infinities have no difference.
  Term gap = where(a == b, 0, abs(a - b));
  return narrowResult(*this, maximum(a, b) + exp(-gap).apply<Log1pOp>());
}

SmallVector<Value> ExactPowerOp::decompose(Composer &c) {
  Term x(c, getLhs()), exponent(c, getRhs());
  Term y = Term::apply<PowerOp>(x, exponent);
  for (auto [special, exact] :
       {std::pair(-1.0, 1 / x), {0.5, sqrt(x)}, {1.0, x}, {2.0, square(x)}})
    y = where(exponent == special, exact, y);
  return {y};
}

SmallVector<Value> CbrtOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  Term root = copySign(Term::apply<PowerOp>(abs(x), 1.0 / 3), x);
  if (!isDouble(*this))
    return narrowResult(*this, root);
  // The exponent is not quite a third, which one step of Newton's makes up for.
  Term improved = root - (root - x / square(root)) / 3;
  return {where((x == 0) | isInfinite(x), x, improved)};
}

SmallVector<Value> HypotOp::decompose(Composer &c) {
  Term a = getWideOperand(c, *this), b = getWideOperand(c, *this, 1);
  Term length = sqrt(square(a) + square(b));
  if (isDouble(*this)) {
    Term larger = maximum(abs(a), abs(b));
    Term scale = where(larger > 0x1p500, 0x1p-600,
                       where(larger < 0x1p-500, 0x1p600, a.splat(1)));
    length = sqrt(square(a * scale) + square(b * scale)) / scale;
  }
  return narrowResult(*this,
                      where(isInfinite(a) | isInfinite(b), kInfinity, length));
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

/// exp(x) / 2, which is finite a little further than exp(x) is.
static Term halveExp(Term x) {
  constexpr double kHalfOfESquared = 3.694528049465325;
  Term isLarge = x > 700;
  Term power = exp(where(isLarge, x - 2, x));
  return where(isLarge, power * kHalfOfESquared, power * 0.5);
}

SmallVector<Value> SinhOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  Term grown = abs(x).apply<Expm1Op>();
  Term near = (grown + grown / (grown + 1)) * 0.5;
  Term far = isDouble(*this) ? halveExp(abs(x)) : grown * 0.5;
  return narrowResult(*this, copySign(where(abs(x) > 20, far, near), x));
}

SmallVector<Value> CoshOp::decompose(Composer &c) {
  Term half = halveExp(abs(getWideOperand(c, *this)));
  return narrowResult(*this, half + 0.25 / half);
}

/// log(x + root), for a root that nears x, given `excess = x + root - 1`.
static Term logOfSum(Term x, Term excess) {
  Term isLarge = x > kLarge;
  Term y = where(isLarge, x - 1, excess).apply<Log1pOp>();
  return where(isLarge, y + ln2, y);
}

SmallVector<Value> ArcsinhOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this), a = abs(x);
  Term excess = a + square(a) / (1 + sqrt(1 + square(a)));
  return narrowResult(*this, copySign(logOfSum(a, excess), x));
}

SmallVector<Value> ArccoshOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  return narrowResult(*this, logOfSum(x, (x - 1) + sqrt(x - 1) * sqrt(x + 1)));
}

SmallVector<Value> ArctanhOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this), a = abs(x);
  Term y = (2 * a / (1 - a)).apply<Log1pOp>() * 0.5;
  return narrowResult(*this, copySign(where(a > 1, NAN, y), x));
}

//===----------------------------------------------------------------------===//
// Trigonometric functions
//===----------------------------------------------------------------------===//

SmallVector<Value> Deg2RadOp::decompose(Composer &c) {
  return narrowResult(*this, getWideOperand(c, *this) * (pi / 180));
}

SmallVector<Value> Rad2DegOp::decompose(Composer &c) {
  return narrowResult(*this, getWideOperand(c, *this) * (180 / pi));
}

SmallVector<Value> TanOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  return narrowResult(*this, x.apply<SinOp>() / x.apply<CosOp>());
}

SmallVector<Value> SincOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  Term y = getHalfTurns(x).sine / pi / x;
  return narrowResult(*this, where(abs(x) < 0x1p-30, 1, y));
}

/// The angle of the point (x, y), as the result of `op`.
static SmallVector<Value> findAngle(Operation *op, Term y, Term x) {
  Term isSteep = abs(y) > abs(x);
  Term rise = where(isSteep, abs(x), abs(y));
  Term run = where(isSteep, abs(y), abs(x));
  Term slope = where(rise == kInfinity, where(run == kInfinity, 1, run),
                     rise / where(run == 0, 1, run));

  Term isTurned = slope > std::numbers::sqrt2 - 1;
  slope = where(isTurned, (slope - 1) / (slope + 1), slope);
  // The series needs so many terms at tan(pi / 8), where it converges slowest.
  SmallVector<double> series{0};
  for (int k : llvm::seq_inclusive(1, isDouble(op) ? 21 : 11))
    series.push_back((k % 2 ? -1.0 : 1.0) / (2 * k + 1));
  Term angle = where(isTurned, slope + pi / 4, slope) +
               slope * evaluatePolynomial(square(slope), series);

  angle = where(isSteep, pi / 2 - angle, angle);
  angle = where(copySign(1, x) < 0, pi - angle, angle);
  return narrowResult(op, copySign(angle, y));
}

SmallVector<Value> Arctan2Op::decompose(Composer &c) {
  Term y = getWideOperand(c, *this);
  return findAngle(*this, y, getWideOperand(c, *this, 1));
}

SmallVector<Value> ArctanOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  return findAngle(*this, x, x.splat(1));
}

SmallVector<Value> ArcsinOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  return findAngle(*this, x, sqrt((1 - x) * (1 + x)));
}

SmallVector<Value> ArccosOp::decompose(Composer &c) {
  Term x = getWideOperand(c, *this);
  return findAngle(*this, sqrt((1 - x) * (1 + x)), x);
}
