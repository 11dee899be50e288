//===- Statistics.cpp - Means, spreads and norms --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Statistics.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Shared formulas
//===----------------------------------------------------------------------===//

Term tazza::countElements(Term x, ArrayRef<int64_t> axes, int64_t ddof) {
  Composer &c = x.getComposer();
  Size count = c.product(selectAxes(c.getShape(x), axes));
  return x.wrap(c.fromSize(c.max(c.sub(count, ddof), 0))).cast(getDType(x));
}

static Term bitcast(Term x, Type dtype) {
  return x.wrap(x.getComposer().create<BitcastOp>(Value(x), dtype));
}

static Term getBits(Term x) {
  Type dtype = getDType(x);
  return bitcast(
      x, IntegerType::get(dtype.getContext(), dtype.getIntOrFloatBitWidth()));
}

Term tazza::findSafeScale(Term magnitude) {
  Type dtype = getDType(magnitude);
  bool isDouble = dtype.isF64();
  // Between these, the square of one ulp is normal, and sums stay finite.
  double low = isDouble ? 0x1p-400 : 0x1p-24;
  double high = isDouble ? 0x1p400 : 0x1p40;
  Term normal = maximum(magnitude, isDouble ? 0x1p-1022 : 0x1p-126);
  Term power =
      bitcast(getBits(normal) & getBits(magnitude.splat(kInfinity)), dtype);
  // Powers of two divide by subtracting their bits.
  Term ratio = getBits(clip(power, low, high)) - getBits(power) +
               getBits(magnitude.splat(1));
  return where((magnitude > 0) & (magnitude < kInfinity), bitcast(ratio, dtype),
               1);
}

/// Magnitudes are in the order of their bits, which are cheaper to compare.
static Term findGreatestMagnitude(Term x, ArrayRef<int64_t> axes) {
  Value bits = x.getComposer().reduce(Combiner::Max, getBits(abs(x)), axes);
  return bitcast(x.wrap(bits), getDType(x));
}

/// The safe scale of each line of `x`, which was widened from `original`.
static Term findLineScales(Term x, Type original, ArrayRef<int64_t> axes,
                           double epsilon) {
  Composer &c = x.getComposer();
  if (original.isF16())
    return x.wrap(
        c.broadcast(c.scalar(1, getDType(x)), {},
                    selectAxes(c.getShape(x), getOtherAxes(getRank(x), axes))));
  return findSafeScale(
      maximum(findGreatestMagnitude(x, axes), std::sqrt(epsilon)));
}

static Term findMean(Term x, ArrayRef<int64_t> axes) {
  return x.sum(axes) / countElements(x, axes);
}

/// In float64, where a narrower constant's mean is the constant, however large.
static Term findWideMean(Term x, ArrayRef<int64_t> axes) {
  Term mean = findMean(x.toFloat64(), axes);
  if (!getDType(x).isF64())
    return mean;
  // A second sum in the same pass stands in for one that overflows.
  constexpr double kHeadroom = 0x1p64;
  return where(abs(mean) < kInfinity, mean,
               findMean(x * (1 / kHeadroom), axes) * kHeadroom);
}

Moments Moments::build(Composer &c, Value tensor, ArrayRef<int64_t> axes,
                       int64_t ddof, double epsilon) {
  Term x(c, c.widen(tensor));
  Type dtype = getDType(x);
  auto spread = [&](Term line) { return x.wrap(c.unreduce(line, axes, x)); };

  Term wideMean = findWideMean(x, axes);
  Term mean = wideMean.cast(dtype);
  Term scale = findLineScales(x, getDType(tensor), axes, epsilon);

  // What follows holds about any centre, so derivatives need not follow this.
  Term centre = mean.apply<StopGradientOp>();
  Term centered = x * spread(scale) - spread(centre * scale);
  Term count = countElements(x, axes);
  // What the mean's rounding left in every element.
  Term drift =
      dtype.isF64()
          ? findMean(centered, axes)
          : ((wideMean - centre.toFloat64()) * scale.toFloat64()).cast(dtype);
  Term squares = square(centered).sum(axes) - count * drift * drift;
  squares = where(squares < 0, 0, squares);
  // The drift refines a mean only if its own rounding, which grows with the
  // spread, is far below the mean's.
  if (dtype.isF64())
    mean = where(squares < count * square(centre * scale * 0x1p-10),
                 centre + drift / scale, mean);
  return {mean, scale, centered - spread(drift),
          squares / countElements(x, axes, ddof), epsilon};
}

Moments Moments::buildAboutZero(Composer &c, Value tensor,
                                ArrayRef<int64_t> axes, double epsilon) {
  Term x(c, c.widen(tensor));
  Term scale = findLineScales(x, getDType(tensor), axes, epsilon);
  Term scaled = x * x.wrap(c.unreduce(scale, axes, x));
  return {scale.splat(0), scale, scaled, findMean(square(scaled), axes),
          epsilon};
}

Term Moments::getScaledDeviation() const {
  if (epsilon == 0)
    return sqrt(scaledVariance);
  // Beside a huge constant, the scaled epsilon is all there is, and underflows.
  return where((scaledVariance == 0) & (scale < 1), std::sqrt(epsilon) * scale,
               sqrt(scaledVariance + epsilon * scale * scale));
}

Term tazza::removeMoments(Term dy, Term standard, ArrayRef<int64_t> axes) {
  auto average = [&](Term terms) {
    return dy.wrap(dy.getComposer().unreduce(findMean(terms, axes), axes, dy));
  };
  Term centered = dy - average(dy);
  return centered - standard * average(dy * standard);
}

void tazza::requireEpsilon(ShapeRule &rule, const APFloat &epsilon) {
  std::string written = llvm::formatv("{0:e}", epsilon.convertToDouble());
  rule.require(epsilon.convertToDouble() >= 0,
               {"needs an epsilon of 0 or more, not {}", StringRef(written)});
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

LogicalResult MeanOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferReduced(op.getX(), op.getAxes(), getDType(op.getX()));
}

SmallVector<Value> MeanOp::decompose(Composer &c) {
  Term x(c, c.widen(getX()));
  return {findMean(x, getAxes()).cast(getDType(getX()))};
}

LogicalResult VarOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferReduced(op.getX(), op.getAxes(), getDType(op.getX()));
}

SmallVector<Value> VarOp::decompose(Composer &c) {
  Moments moments = Moments::build(c, getX(), getAxes(), getDdof());
  return {moments.getVariance().cast(getDType(getX()))};
}

LogicalResult StdOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferReduced(op.getX(), op.getAxes(), getDType(op.getX()));
}

SmallVector<Value> StdOp::decompose(Composer &c) {
  Moments moments = Moments::build(c, getX(), getAxes(), getDdof());
  return {
      (moments.getScaledDeviation() / moments.scale).cast(getDType(getX()))};
}

LogicalResult NormOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferReduced(op.getX(), op.getAxes(), getDType(op.getX()));
}

SmallVector<Value> NormOp::decompose(Composer &c) {
  Type dtype = getDType(getX());
  auto measure = [&](Term terms) { return sqrt(square(terms).sum(getAxes())); };
  Term x(c, c.widen(getX()));
  if (!dtype.isF64())
    return {measure(dtype.isF16() ? x : x.toFloat64()).cast(dtype)};

  // No type is wider, so one pass sums at three scales. The offset of the terms
  // that shrink is too small to count, and keeps them clear of the denormals,
  // which are slow.
  constexpr double kScale = 0x1p600;
  Term plain = measure(x);
  Term huge = measure((x + 0x1p100) * (1 / kScale)) * kScale;
  Term tiny = measure(x * kScale) * (1 / kScale);
  return {
      where(plain == kInfinity, huge, where(plain < 0x1p-450, tiny, plain))};
}

LogicalResult StandardizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  requireEpsilon(rule, op.getEpsilon());
  Type dtype = getDType(op.getX());
  return success(succeeded(rule.inferPointwise(op.getX())) &&
                 succeeded(rule.inferReduced(op.getX(), op.getAxes(), dtype)) &&
                 succeeded(rule.inferReduced(op.getX(), op.getAxes(), dtype)));
}

SmallVector<Value> StandardizeOp::decompose(Composer &c) {
  Moments moments = Moments::build(c, getX(), getAxes(), /*ddof=*/0,
                                   getEpsilon().convertToDouble());
  Value gain = c.unreduce(1 / moments.getScaledDeviation(), getAxes(), getX());
  Type dtype = getDType(getX());
  return {(moments.scaledDistances * Term(c, gain)).cast(dtype),
          moments.mean.cast(dtype), moments.getInverseDeviation().cast(dtype)};
}
