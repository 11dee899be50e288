//===- RandomOps.cpp - Random fills ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Users store seeds, so what a formula here makes of its words must never
// change: uniforms and integers not at all, Gaussians by no more than 1e-5.

#include "Segments.h"

using namespace mlir;
using namespace mlir::tazza;

// From utils/derive_gaussian_constants.py, highest power first.
// Within 7.5e-07.
static constexpr double kCenter[] = {
    5.03715779e-07, -4.4877881e-06, -6.41128474e-06, 0.000307195459,
    -0.00177240301, -0.00590574539, 0.348802182,     2.1233131};
// Within 2.7e-06.
static constexpr double kTail[] = {
    -0.000273048381, 0.000782704457, -0.00101629076, 0.00144067091,
    -0.00290399751,  0.00465698265,  1.42463516,     4.71708827};

static constexpr double kWordMask = 0xFFFFFFFF;

template <typename Adaptor>
static LogicalResult inferRandom(ShapeRule &rule, Adaptor op, Type dtype) {
  rule.requireScalar(op.getSeed(), "seed");
  rule.requireScalar(op.getStream(), "stream");
  rule.requireScalar(op.getOffset(), "offset");
  return rule.inferListed(op, dtype);
}

/// The rule of a fill whose first two operands are its parameters.
template <typename Adaptor>
static LogicalResult inferRandom(ShapeRule &rule, Adaptor op, StringRef first,
                                 StringRef second) {
  ValueRange parameters = op.getOperands().take_front(2);
  rule.requireScalar(parameters[0], first);
  rule.requireScalar(parameters[1], second);
  return inferRandom(rule, op, rule.requireSameDType(parameters));
}

namespace {
/// Turns the words of one stream into distributions.
class Sampler {
public:
  template <typename OpTy>
  Sampler(Composer &c, OpTy op)
      : c(c), b(c.getBuilder()), shape(getListedShape(op)), seed(op.getSeed()),
        stream(op.getStream()), offset(op.getOffset()) {}

  Value uniform(Value min, Value max);
  Value uniformInt(Value min, Value max);
  /// Of mean 0 and variance 1, in float32 unless `dtype` is float64.
  Value normal(Type dtype);

private:
  Value draw(int64_t number) {
    return c.create<RandomBitsOp>(seed, stream, offset, getDynamicSizes(shape),
                                  getStaticSizes(shape), number);
  }
  Value drawWide(int64_t number) { return c.cast(draw(number), getUInt(64)); }
  Type getUInt(unsigned width) {
    return b.getIntegerType(width, /*isSigned=*/false);
  }
  Value lowWord(Value x) { return c.apply<BitwiseAndOp>(x, kWordMask); }
  Value highWord(Value x) { return c.apply<RightShiftOp>(x, 32.0); }

  Value unitInterval(Type dtype);
  Value stepDown(Value x);
  Value scaleFourWords(Value span);
  Value evaluate(ArrayRef<double> coefficients, Value x);

  Composer &c;
  Builder &b;
  Shape shape;
  Value seed, stream, offset;
};
} // namespace

/// A multiple of 2^-24, or of 2^-53, in [0, 1).
Value Sampler::unitInterval(Type dtype) {
  auto leadingBits = [&](int64_t number, double count) {
    Value bits = c.apply<RightShiftOp>(draw(number), 32 - count);
    return c.cast(c.cast(bits, b.getI32Type()), dtype);
  };
  Value u = c.apply<MultiplyOp>(leadingBits(0, 24), 0x1p-24);
  if (!dtype.isF64())
    return u;
  return c.apply<AddOp>(u, c.apply<MultiplyOp>(leadingBits(1, 29), 0x1p-53));
}

/// The next float below a finite one.
Value Sampler::stepDown(Value x) {
  Type dtype = getDType(x);
  Type bitsType = b.getIntegerType(dtype.getIntOrFloatBitWidth());
  Value bits = c.create<BitcastOp>(x, bitsType);
  Value sign = c.create<BitcastOp>(c.scalar(-0.0, dtype), bitsType);
  Value outward = c.apply<AddOp>(c.apply<BitwiseOrOp>(bits, sign), 1.0);
  Value inward = c.apply<SubtractOp>(bits, 1.0);
  return c.create<BitcastOp>(
      c.where(c.compare(Predicate::GT, bits, 0.0), inward, outward), dtype);
}

Value Sampler::uniform(Value min, Value max) {
  Type dtype = getDType(min);
  Value low = c.widen(min);
  Value high = c.widen(max);
  // Where max - min would overflow, everything is done at half scale.
  Value fits = c.create<IsFiniteOp>(c.apply<SubtractOp>(high, low));
  Value factor = c.where(fits, c.scalar(1, getDType(low)), 2.0);
  Value start = c.apply<DivideOp>(low, factor);
  Value span = c.apply<SubtractOp>(c.apply<DivideOp>(high, factor), start);

  Value y = c.apply<MultiplyOp>(unitInterval(getDType(low)), span);
  y = c.apply<MultiplyOp>(c.apply<AddOp>(y, start), factor);
  Value last = c.apply<MaximumOp>(stepDown(high), low);
  y = c.where(c.compare(Predicate::LT, y, last), y, last);
  if (!isHalf(dtype))
    return y;
  // Rounding down gives each half the whole gap above it, and stays below max.
  Value nearest = c.cast(y, dtype);
  Value roundedUp = c.compare(Predicate::GT, c.widen(nearest), y);
  return c.where(roundedUp, stepDown(nearest), nearest);
}

/// floor((span + 1) * x), for a fraction x of 128 random bits. Its bias is
/// below 2^-64.
Value Sampler::scaleFourWords(Value span) {
  Value spanLow = lowWord(span);
  Value spanHigh = highWord(span);
  Value carry = c.scalar(0, getUInt(64));
  // The first word may have been rejected, so it counts for least.
  for (int64_t number : {0, 3, 2, 1}) {
    Value word = drawWide(number);
    Value low = c.apply<AddOp>(c.apply<MultiplyOp>(word, spanLow), word);
    low = c.apply<AddOp>(low, lowWord(carry));
    Value high = c.apply<MultiplyOp>(word, spanHigh);
    high = c.apply<AddOp>(high, highWord(carry));
    carry = c.apply<AddOp>(high, highWord(low));
  }
  return carry;
}

/// Scales a word to the range, and rejects the few that would bias the result.
Value Sampler::uniformInt(Value min, Value max) {
  Type u32 = getUInt(32), u64 = getUInt(64), dtype = getDType(min);
  Value last = c.cast(max, u64);
  Value span = c.apply<SubtractOp>(last, c.cast(min, u64));
  Value numBiased = c.apply<RemainderOp>(0x1p32, c.apply<AddOp>(span, 1.0));

  Value word = drawWide(0);
  Value scaled = c.apply<AddOp>(
      c.apply<MultiplyOp>(word, c.cast(c.cast(span, u32), u64)), word);
  Value fraction = c.cast(scaled, u32);
  Value rejected = c.compare(Predicate::LT, fraction, c.cast(numBiased, u32));
  if (dtype.getIntOrFloatBitWidth() > 32)
    rejected = c.apply<BitwiseOrOp>(rejected,
                                    c.compare(Predicate::GT, span, kWordMask));
  Value accepted = c.cast(highWord(scaled), dtype);
  Value redrawn = c.cast(scaleFourWords(span), dtype);
  return c.apply<AddOp>(
      c.create<WhereOp>(rejected, redrawn, accepted, /*rare=*/true), min);
}

Value Sampler::evaluate(ArrayRef<double> coefficients, Value x) {
  Value y = c.scalar(coefficients.front(), getDType(x));
  for (double coefficient : coefficients.drop_front())
    y = getDType(x).isF32()
            ? c.apply<FmaOp>(y, x, coefficient)
            : c.apply<AddOp>(c.apply<MultiplyOp>(y, x), coefficient);
  return y;
}

/// The normal quantile at (word + 1/2) / 2^32. Unlike a pair from Box-Muller,
/// it needs no other element's word, so any slice costs the same.
Value Sampler::normal(Type dtype) {
  if (!dtype.isF64())
    dtype = b.getF32Type();
  Value word = c.create<BitcastOp>(draw(0), b.getI32Type());
  Value fromEnd =
      c.apply<BitwiseXorOp>(word, c.apply<RightShiftOp>(word, 31.0));
  Value tails =
      c.apply<MultiplyOp>(c.apply<AddOp>(c.cast(fromEnd, dtype), 0.5), 0x1p-31);
  Value s = c.apply<NegativeOp>(c.apply<LogOp>(
      c.apply<MultiplyOp>(tails, c.apply<SubtractOp>(2.0, tails))));

  Value center = evaluate(kCenter, c.apply<SubtractOp>(s, 2.5));
  Value tail = evaluate(kTail, c.apply<SubtractOp>(c.apply<SqrtOp>(s), 3.5));
  Value ratio =
      c.create<WhereOp>(c.compare(Predicate::GE, s, 5.0), tail, center,
                        /*rare=*/true);
  Value size = c.apply<MultiplyOp>(ratio, c.apply<SubtractOp>(1.0, tails));
  Value negated = c.apply<NegativeOp>(size);
  return c.where(c.compare(Predicate::LT, word, 0.0), size, negated);
}

LogicalResult RandomBitsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRandom(
      rule, op,
      IntegerType::get(op.getSeed().getContext(), 32, IntegerType::Unsigned));
}

LogicalResult UniformFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRandom(rule, op, "min", "max");
}

SmallVector<Value> UniformFillOp::decompose(Composer &c) {
  Value valid = c.compare(Predicate::LE, getMin(), getMax());
  valid = c.apply<BitwiseAndOp>(valid,
                                c.compare(Predicate::GT, getMin(), -kInfinity));
  valid = c.apply<BitwiseAndOp>(valid,
                                c.compare(Predicate::LT, getMax(), kInfinity));
  c.check(*this, c.toCondition(valid), {"needs finite bounds with min <= max"});
  return {Sampler(c, *this).uniform(getMin(), getMax())};
}

LogicalResult UniformIntFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRandom(rule, op, "min", "max");
}

SmallVector<Value> UniformIntFillOp::decompose(Composer &c) {
  Value bounds[] = {c.toInt64(getMin()), c.toInt64(getMax())};
  Size ordered = c.toCondition(c.compare(Predicate::LE, getMin(), getMax()));
  Size min = c.toSize(bounds[0]);
  Size max = c.toSize(bounds[1]);
  c.check(*this, ordered, {"needs min <= max, not {} and {}", min, max});
  return {Sampler(c, *this).uniformInt(getMin(), getMax())};
}

LogicalResult GaussianFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferRandom(rule, op, "mean", "std");
}

SmallVector<Value> GaussianFillOp::decompose(Composer &c) {
  c.check(*this, c.toCondition(c.compare(Predicate::GE, getStd(), 0.0)),
          {"needs a std that is neither negative nor NaN"});
  Type dtype = getDType(getMean());
  Value y = Sampler(c, *this).normal(dtype);
  y = c.apply<MultiplyOp>(y, c.widen(getStd()));
  return {c.cast(c.apply<AddOp>(y, c.widen(getMean())), dtype)};
}

//===----------------------------------------------------------------------===//
// Initializers
//===----------------------------------------------------------------------===//

template <typename Adaptor>
static LogicalResult inferInitializer(ShapeRule &rule, Adaptor op,
                                      int64_t axis) {
  if (failed(requireSingleOperands(rule, op, 3)))
    return failure();
  auto rank = std::ssize(op.getStaticSizes());
  if (op.getFan()) {
    Size fan = rule.getSize(op.getFan());
    rule.require(rule.less(0, fan), {"needs a positive fan, not {}", fan});
  } else {
    rule.require(axis < rank, {"needs a fan, or a rank of {} or more, not {}",
                               axis + 1, int64_t(rank)});
  }
  return inferRandom(rule, op, op.getDtype());
}

/// sqrt(numerator / fan), in float64.
template <typename OpTy>
static Value getSpread(Composer &c, OpTy op, int64_t axis, double numerator) {
  Size fan = op.getFan();
  if (!op.getFan()) {
    Shape shape = getListedShape(op);
    shape[axis] = 1;
    fan = c.max(c.product(shape), 1);
  }
  return c.apply<SqrtOp>(c.apply<DivideOp>(
      numerator, c.cast(c.fromSize(fan), c.getBuilder().getF64Type())));
}

LogicalResult XavierFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferInitializer(rule, op, /*axis=*/0);
}

SmallVector<Value> XavierFillOp::decompose(Composer &c) {
  Value bound = c.cast(getSpread(c, *this, /*axis=*/0, 3), getDtype());
  return {Sampler(c, *this).uniform(c.apply<NegativeOp>(bound), bound)};
}

LogicalResult MSRAFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferInitializer(rule, op, /*axis=*/1);
}

SmallVector<Value> MSRAFillOp::decompose(Composer &c) {
  Value y = Sampler(c, *this).normal(getDtype());
  Value std = c.cast(getSpread(c, *this, /*axis=*/1, 2), getDType(y));
  return {c.cast(c.apply<MultiplyOp>(y, std), getDtype())};
}
