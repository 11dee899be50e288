//===- NamedRules.cpp - Derivatives of some named ops ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A named op is differentiated through its formula, unless a rule here is
// cheaper, or the formula rounds to integers on its way.

#include "Requests/Rules.h"

#include "tazza/Dialect/Statistics.h"

using namespace mlir;
using namespace mlir::tazza;

/// Works in float32 or float64. Each operand's gradient builds the terms anew,
/// and CSE merges the copies.
static Term pullBackBatchNorm(Composer &c, BatchNormOp op,
                              ArrayRef<Value> cotangents, unsigned operand) {
  auto widen = [&](Value tensor) { return Term(c, c.widen(tensor)); };
  Term x = widen(op.getX());
  Term dy = cotangents[0] ? widen(cotangents[0]) : x.splat(0);
  auto spread = [&](Term vector) {
    return x.wrap(c.broadcastLike(vector, op.getChannelAxis(), x));
  };
  SmallVector<int64_t> axes = getOtherAxes(getRank(x), op.getChannelAxis());
  double epsilon = op.getEpsilon().convertToDouble();
  ValueRange given = op.getStatistics();
  // Scaled distances from the mean, and what makes them standard or unscaled.
  auto [distances, toStandard, scale] = [&] {
    if (!given.empty()) {
      Term invStd = 1 / sqrt(widen(given[1]) + epsilon);
      return std::tuple(x - spread(widen(given[0])), invStd, invStd.splat(1));
    }
    Moments moments = Moments::build(c, op.getX(), axes, /*ddof=*/0, epsilon);
    return std::tuple(moments.scaledDistances, 1 / moments.getScaledDeviation(),
                      moments.scale);
  }();

  Term invStd = toStandard * scale, gain = widen(op.getScale()) * invStd;
  Term dscale = (distances * spread(toStandard) * dy).sum(axes);
  Term dbias = dy.sum(axes);
  if (operand == 1 || operand == 2)
    return operand == 1 ? dscale : dbias;
  if (operand > 2) {
    Term slope = operand == 3 ? -(gain * dbias) : gain * dscale * invStd * -0.5;
    Value direct = cotangents[operand - 2];
    return direct ? slope + widen(direct) : slope;
  }
  if (!given.empty())
    return dy * spread(gain);

  // The gain comes last, since its product with `invStd` may be out of range.
  Term count = countElements(x, axes);
  // A product is cheap enough to repeat, where a quotient would take a kernel.
  Term dx = dy - spread(dbias * (1 / count));
  dx = (dx - distances * spread(dscale / count * toStandard)) * spread(gain);
  if (cotangents[1])
    dx = dx + spread(widen(cotangents[1]) / count);
  if (cotangents[2])
    dx = dx + distances * spread(2 * widen(cotangents[2]) / count / scale);
  return dx;
}

namespace {
/// One scan of a slice, where the formula would give a slice of a scan.
struct IntegralImageReverse
    : ReverseRuleOpInterface::ExternalModel<IntegralImageReverse,
                                            IntegralImageOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned) const {
    auto image = cast<IntegralImageOp>(op);
    SmallVector<int64_t> axes = image.getPlane();
    Shape offsets(getRank(image.getX()), 0);
    for (int64_t axis : axes)
      offsets[axis] = 1;
    Value corner = c.slice(cotangents[0], offsets, c.getShape(image.getX()));
    return c.cast(c.create<ScanOp>(corner, axes, /*reverse=*/true),
                  getDType(image.getX()));
  }
};

struct BatchNormReverse
    : ReverseRuleOpInterface::ExternalModel<BatchNormReverse, BatchNormOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    return pullBackBatchNorm(c, cast<BatchNormOp>(op), cotangents, operand)
        .cast(getDType(op->getResult(0)));
  }
};

/// Two sums, where the formula would follow each step that guards its range.
struct StandardizeReverse
    : ReverseRuleOpInterface::ExternalModel<StandardizeReverse, StandardizeOp> {
  Value pullBack(Operation *untyped, Composer &c, ArrayRef<Value> cotangents,
                 unsigned) const {
    auto op = cast<StandardizeOp>(untyped);
    ArrayRef<int64_t> axes = op.getAxes();
    auto widen = [&](Value tensor) { return Term(c, c.widen(tensor)); };
    auto spread = [&](Term line) {
      return line.wrap(c.unreduce(line, axes, op.getX()));
    };
    Moments moments = Moments::build(c, op.getX(), axes, /*ddof=*/0,
                                     op.getEpsilon().convertToDouble());
    Term y = moments.scaledDistances * spread(1 / moments.getScaledDeviation());
    Term invStd = moments.getInverseDeviation(), count = countElements(y, axes);

    Term dx = cotangents[0] ? removeMoments(widen(cotangents[0]), y, axes)
                            : y.splat(0);
    if (cotangents[2])
      dx = dx - y * spread(widen(cotangents[2]) * invStd / count);
    dx = dx * spread(invStd);
    if (cotangents[1])
      dx = dx + spread(widen(cotangents[1]) / count);
    return dx.cast(getDType(op.getX()));
  }
};

struct Activation {
  static constexpr bool kWidens = true;

  static Value weigh(Composer &c, GeluOp op, unsigned, Value seed) {
    return c.apply<MultiplyOp>(seed, op.buildSlope(c));
  }

  static Value weigh(Composer &c, SiluOp op, unsigned, Value seed) {
    Term x(c, c.widen(op.getX()));
    Term gate = x.apply<SigmoidOp>();
    return x.wrap(seed) * gate * (1 + x * (1 - gate));
  }

  /// The formula has two kinks at 0, which cancel.
  static Value weigh(Composer &c, SoftplusOp op, unsigned, Value seed) {
    return c.apply<MultiplyOp>(seed, c.create<SigmoidOp>(c.widen(op.getX())));
  }
};

/// Straight through inside the range, and a learned step size for the scale.
struct FakeQuantize {
  static constexpr bool kWidens = true;

  static BroadcastAxes getAxes(FakeQuantizeOp op, unsigned operand) {
    if (operand == 0)
      return std::nullopt;
    return SmallVector<int64_t>(op.getParameterAxes());
  }

  static Value weigh(Composer &c, FakeQuantizeOp op, unsigned operand,
                     Value seed) {
    Value x = c.widen(op.getX());
    auto spread = [&](Value parameter) {
      return c.broadcastLike(c.cast(parameter, getDType(x)),
                             op.getParameterAxes(), x);
    };
    Value q =
        c.create<QuantizeOp>(op.getX(), op.getScale(), op.getZeroPoint(),
                             op.getDtypeAttr(), op.getAxisAttr(), op.getMode());
    Value zeroPoint = spread(op.getZeroPoint());
    Value exact = c.apply<DivideOp>(x, spread(op.getScale()));
    Value level = c.apply<AddOp>(c.apply<RoundOp>(exact), zeroPoint);
    double least = getDType(q).isUnsignedInteger() ? 0 : -128;
    Value inside = c.compare(Predicate::EQ, level,
                             c.apply<ClipOp>(level, least, least + 255));
    if (operand == 0)
      return c.where(inside, seed, 0.0);
    Value steps = c.apply<SubtractOp>(c.cast(q, getDType(x)), zeroPoint);
    return c.apply<MultiplyOp>(
        seed, c.apply<SubtractOp>(steps, c.where(inside, exact, 0.0)));
  }
};

/// A draw is `min + u * (max - min)`, but for keeping it below `max`.
struct UniformFill {
  static constexpr bool kWidens = true;

  static BroadcastAxes getAxes(UniformFillOp, unsigned) {
    return SmallVector<int64_t>();
  }

  static Value weigh(Composer &c, UniformFillOp op, unsigned operand,
                     Value seed) {
    Value zero = c.scalar(0, getDType(seed));
    Value u = c.create<UniformFillOp>(
        zero, c.scalar(1, getDType(seed)), op.getSeed(), op.getStream(),
        op.getOffset(), op.getSizes(), op.getStaticSizes());
    return c.apply<MultiplyOp>(seed,
                               operand == 0 ? c.apply<SubtractOp>(1.0, u) : u);
  }
};
} // namespace

void tazza::attachNamedRules(MLIRContext &context) {
  BatchNormOp::attachInterface<BatchNormReverse>(context);
  IntegralImageOp::attachInterface<IntegralImageReverse>(context);
  StandardizeOp::attachInterface<StandardizeReverse>(context);
  Diagonal<GeluOp, Activation>::attach(context);
  Diagonal<SiluOp, Activation>::attach(context);
  Diagonal<SoftplusOp, Activation>::attach(context);
  Diagonal<FakeQuantizeOp, FakeQuantize>::attach(context);
  Diagonal<UniformFillOp, UniformFill>::attach(context);
}
