//===- NamedRules.cpp - Derivatives of some named ops ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A named op is differentiated through its formula, unless a rule here is
// cheaper, or the formula rounds to integers on its way.

#include "Autodiff/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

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

/// The terms of batch normalization's backward pass, in float32 or float64.
/// Each operand's gradient builds them anew, and CSE merges the copies.
class BatchNormBackward {
public:
  BatchNormBackward(Composer &c, BatchNormOp op, ArrayRef<Value> cotangents);

  Value getGradient(unsigned operand);

private:
  Value getInputGradient();
  Value times(Value lhs, Composer::Operand rhs) {
    return c.apply<MultiplyOp>(lhs, rhs);
  }
  Value spread(Value parameter) {
    return c.broadcastLike(parameter, op.getChannelAxis(), x);
  }

  Composer &c;
  BatchNormOp op;
  Value x, dy, mean, gain, dscale, dbias;
  /// With the statistics held to be independent of `x`.
  Value dmean, dvar;
};

struct BatchNormReverse
    : ReverseRuleOpInterface::ExternalModel<BatchNormReverse, BatchNormOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    BatchNormBackward backward(c, cast<BatchNormOp>(op), cotangents);
    return c.cast(backward.getGradient(operand), getDType(op->getResult(0)));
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

BatchNormBackward::BatchNormBackward(Composer &c, BatchNormOp op,
                                     ArrayRef<Value> cotangents)
    : c(c), op(op), x(c.widen(op.getX())),
      dy(cotangents[0] ? c.widen(cotangents[0]) : getZerosLike(c, x)) {
  ImplicitLocOpBuilder &b = c.getBuilder();
  ValueRange statistics = op.getStatistics();
  if (statistics.empty())
    statistics = ChannelMomentsOp::create(b, x, op.getOrder())->getResults();
  mean = c.widen(statistics[0]);
  Value invStd = c.create<RsqrtOp>(c.apply<AddOp>(
      c.widen(statistics[1]), op.getEpsilon().convertToDouble()));
  gain = times(c.widen(op.getScale()), invStd);

  auto sums =
      ChannelBackpropStatsOp::create(b, x, mean, invStd, dy, op.getOrder());
  dscale = sums.getDscale();
  dbias = sums.getDbias();
  dmean = times(times(gain, dbias), -1.0);
  dvar = times(times(times(gain, invStd), dscale), -0.5);
  if (cotangents[1])
    dmean = c.apply<AddOp>(dmean, c.widen(cotangents[1]));
  if (cotangents[2])
    dvar = c.apply<AddOp>(dvar, c.widen(cotangents[2]));
}

Value BatchNormBackward::getInputGradient() {
  Value dx = times(dy, spread(gain));
  if (!op.getStatistics().empty())
    return dx;
  Size perChannel = c.product(
      selectAxes(c.getShape(x), getOtherAxes(getRank(x), op.getChannelAxis())));
  Value count = c.cast(c.fromSize(perChannel), getDType(x));
  Value slope = spread(c.apply<DivideOp>(times(dvar, 2.0), count));
  dx = c.apply<AddOp>(dx, times(c.apply<SubtractOp>(x, spread(mean)), slope));
  return c.apply<AddOp>(dx, spread(c.apply<DivideOp>(dmean, count)));
}

Value BatchNormBackward::getGradient(unsigned operand) {
  if (operand == 0)
    return getInputGradient();
  return std::array{dscale, dbias, dmean, dvar}[operand - 1];
}

void tazza::attachNamedRules(MLIRContext &context) {
  BatchNormOp::attachInterface<BatchNormReverse>(context);
  IntegralImageOp::attachInterface<IntegralImageReverse>(context);
  Diagonal<FakeQuantizeOp, FakeQuantize>::attach(context);
  Diagonal<UniformFillOp, UniformFill>::attach(context);
}
