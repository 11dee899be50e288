//===- ChannelOps.cpp - Per-channel ops -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Statistics.h"

using namespace mlir;
using namespace mlir::tazza;

static int64_t getChannelAxis(Value x, StringRef order) {
  return order == "NHWC" ? getRank(x) - 1 : 1;
}

namespace {
/// A tensor that holds one value a channel, and its name for messages.
struct Parameter {
  Value tensor;
  StringRef name;
};

/// The shape of an input that has channels.
struct ChannelShape {
  Size &channels() { return shape[axis]; }

  Shape shape;
  int64_t axis;
  Type dtype;
};

/// Builds formulas over the channels of `x`.
class Channels {
public:
  Channels(Composer &composer, Value x, StringRef order)
      : composer(composer), x(x), axis(getChannelAxis(x, order)) {}

  /// Repeats one value a channel to the shape of `x`.
  Value spread(Value parameter) {
    return composer.broadcastLike(parameter, axis, x);
  }

  Value sum(Value tensor) {
    return composer.reduce(Combiner::Sum, tensor, getReducedAxes());
  }

  /// In float32 or float64.
  Moments getMoments(double epsilon = 0) {
    return Moments::build(composer, x, getReducedAxes(), /*ddof=*/0, epsilon);
  }

  SmallVector<int64_t> getReducedAxes() const {
    return getOtherAxes(getRank(x), axis);
  }

private:
  Composer &composer;
  Value x;
  int64_t axis;
};
} // namespace

/// The rule that all of these ops share.
static FailureOr<ChannelShape> requireChannels(ShapeRule &rule, Value x,
                                               StringRef order,
                                               ArrayRef<Parameter> parameters) {
  ChannelShape result{rule.getShape(x), getChannelAxis(x, order), getDType(x)};
  if (result.shape.size() < 2)
    return rule.fail({"needs an input of rank 2 or more, not rank {}: shape {}",
                      getRank(x), result.shape});
  for (auto [tensor, name] : parameters) {
    Shape shape = rule.getShape(tensor);
    if (shape.size() != 1)
      return rule.fail({"needs a {} of rank 1, not rank {}: shape {}", name,
                        getRank(tensor), shape});
    rule.requireSameDType({x, tensor});
    result.channels() = rule.requireEqual(
        result.channels(), shape[0],
        {"has {} channels in its {} input of shape {}, but {} in {}",
         result.channels(), order, result.shape, shape[0], name});
  }
  return result;
}

static LogicalResult addTwoPerChannel(ShapeRule &rule,
                                      FailureOr<ChannelShape> input) {
  if (failed(input))
    return failure();
  rule.addResult(input->channels(), input->dtype);
  rule.addResult(input->channels(), input->dtype);
  return success();
}

static void requireLikeInput(ShapeRule &rule, ChannelShape &input, Value x,
                             Parameter other) {
  Shape shape = rule.getShape(other.tensor);
  rule.requireSameDType({x, other.tensor});
  input.shape =
      rule.requireEqual(input.shape, shape,
                        {"has an input of shape {}, but {} of shape {}",
                         input.shape, other.name, shape});
}

//===----------------------------------------------------------------------===//
// AffineChannelOp
//===----------------------------------------------------------------------===//

LogicalResult AffineChannelOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<ChannelShape> x =
      requireChannels(rule, op.getX(), op.getOrder(),
                      {{op.getScale(), "scale"}, {op.getBias(), "bias"}});
  if (failed(x))
    return failure();
  rule.addResult(x->shape, x->dtype);
  return success();
}

SmallVector<Value> AffineChannelOp::decompose(Composer &c) {
  Channels channels(c, getX(), getOrder());
  Value scaled = c.apply<MultiplyOp>(getX(), channels.spread(getScale()));
  return {c.apply<AddOp>(scaled, channels.spread(getBias()))};
}

//===----------------------------------------------------------------------===//
// ChannelBackpropStatsOp
//===----------------------------------------------------------------------===//

LogicalResult ChannelBackpropStatsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<ChannelShape> x =
      requireChannels(rule, op.getX(), op.getOrder(),
                      {{op.getMean(), "mean"}, {op.getInvStd(), "inv_std"}});
  if (failed(x))
    return failure();
  requireLikeInput(rule, *x, op.getX(), {op.getDy(), "dy"});
  return addTwoPerChannel(rule, x);
}

SmallVector<Value> ChannelBackpropStatsOp::decompose(Composer &c) {
  Channels channels(c, getX(), getOrder());
  Value x = c.widen(getX());
  Value dy = c.widen(getDy());
  Value centered = c.apply<SubtractOp>(x, channels.spread(c.widen(getMean())));
  Value normalized =
      c.apply<MultiplyOp>(centered, channels.spread(c.widen(getInvStd())));
  Type dtype = getDType(getX());
  return {c.cast(channels.sum(c.apply<MultiplyOp>(normalized, dy)), dtype),
          c.cast(channels.sum(dy), dtype)};
}

//===----------------------------------------------------------------------===//
// AffineChannelGradientOp
//===----------------------------------------------------------------------===//

LogicalResult AffineChannelGradientOp::inferShapes(ShapeRule &rule,
                                                   Adaptor op) {
  FailureOr<ChannelShape> dy = requireChannels(rule, op.getDy(), op.getOrder(),
                                               {{op.getScale(), "scale"}});
  if (failed(dy))
    return failure();
  rule.addResult(dy->shape, dy->dtype);
  if (!op.getX())
    return success();
  requireLikeInput(rule, *dy, op.getDy(), {op.getX(), "x"});
  return addTwoPerChannel(rule, dy);
}

SmallVector<Value> AffineChannelGradientOp::decompose(Composer &c) {
  Channels channels(c, getDy(), getOrder());
  Value dx = c.apply<MultiplyOp>(getDy(), channels.spread(getScale()));
  if (!getX())
    return {dx};
  Value dy = c.widen(getDy());
  Value dscale = channels.sum(c.apply<MultiplyOp>(dy, c.widen(getX())));
  return {dx, c.cast(dscale, getDType(dx)),
          c.cast(channels.sum(dy), getDType(dx))};
}

//===----------------------------------------------------------------------===//
// Statistics
//===----------------------------------------------------------------------===//

LogicalResult ChannelStatsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return addTwoPerChannel(rule,
                          requireChannels(rule, op.getX(), op.getOrder(), {}));
}

SmallVector<Value> ChannelStatsOp::decompose(Composer &c) {
  Channels channels(c, getX(), getOrder());
  Value x = c.widen(getX());
  Type dtype = getDType(getX());
  return {c.cast(channels.sum(x), dtype),
          c.cast(channels.sum(c.apply<MultiplyOp>(x, x)), dtype)};
}

LogicalResult ChannelMomentsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return addTwoPerChannel(rule,
                          requireChannels(rule, op.getX(), op.getOrder(), {}));
}

SmallVector<Value> ChannelMomentsOp::decompose(Composer &c) {
  Channels channels(c, getX(), getOrder());
  return {channels.getMoments().mean.cast(getDType(getX())),
          c.create<VarOp>(getX(), channels.getReducedAxes())};
}

//===----------------------------------------------------------------------===//
// BatchNormOp
//===----------------------------------------------------------------------===//

LogicalResult BatchNormOp::inferShapes(ShapeRule &rule, Adaptor op) {
  ValueRange given = op.getStatistics();
  if (!given.empty() && given.size() != 2)
    return rule.fail({"needs both mean and var, or neither"});
  requireEpsilon(rule, op.getEpsilon());

  SmallVector<Parameter> parameters{{op.getScale(), "scale"},
                                    {op.getBias(), "bias"}};
  if (!given.empty())
    parameters.append({{given[0], "mean"}, {given[1], "var"}});
  FailureOr<ChannelShape> x =
      requireChannels(rule, op.getX(), op.getOrder(), parameters);
  if (failed(x))
    return failure();
  rule.addResult(x->shape, x->dtype);
  return addTwoPerChannel(rule, x);
}

int64_t BatchNormOp::getChannelAxis() {
  return ::getChannelAxis(getX(), getOrder());
}

SmallVector<Value> BatchNormOp::decompose(Composer &c) {
  Channels channels(c, getX(), getOrder());
  Type dtype = getDType(getX());
  double epsilon = getEpsilon().convertToDouble();
  auto widen = [&](Value tensor) { return Term(c, c.widen(tensor)); };
  auto spread = [&](Term vector) { return Term(c, channels.spread(vector)); };
  // Folding the mean into the bias would cancel digits where the mean is large.
  auto normalize = [&](Term distances, Term deviation) {
    Term scaled = distances * spread(widen(getScale()) / deviation);
    return (scaled + spread(widen(getBias()))).cast(dtype);
  };

  if (ValueRange given = getStatistics(); !given.empty()) {
    Term distances = widen(getX()) - spread(widen(given[0]));
    return {normalize(distances, sqrt(widen(given[1]) + epsilon)), given[0],
            given[1]};
  }
  Moments moments = channels.getMoments(epsilon);
  return {normalize(moments.scaledDistances, moments.getScaledDeviation()),
          moments.mean.cast(dtype), moments.getVariance().cast(dtype)};
}

//===----------------------------------------------------------------------===//
// ChannelShuffleOp
//===----------------------------------------------------------------------===//

LogicalResult ChannelShuffleOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<ChannelShape> x =
      requireChannels(rule, op.getX(), op.getOrder(), {});
  if (failed(x))
    return failure();
  auto groups = static_cast<int64_t>(op.getGroups());
  Size divides =
      rule.equal(rule.rem(x->channels(), std::max<int64_t>(groups, 1)), 0);
  // Where the channels are dynamic, the error waits until it can count them.
  if (groups < 1)
    divides = rule.less(x->channels(), 0);
  rule.require(divides, {"cannot split {} channels into {} groups",
                         x->channels(), groups});
  rule.addResult(x->shape, x->dtype);
  return success();
}

SmallVector<Value> ChannelShuffleOp::decompose(Composer &c) {
  Shape shape = c.getShape(getX());
  int64_t axis = getChannelAxis(getX(), getOrder());
  int64_t groups = std::max<int64_t>(getGroups(), 1);
  Shape split{groups, c.div(shape[axis], groups)};
  ArrayRef<Size> before = ArrayRef(shape).take_front(axis),
                 after = ArrayRef(shape).drop_front(axis + 1);
  if (std::ssize(shape) == kMaxRank) {
    // There is no room for one more axis, so those on either side merge.
    split.insert(split.begin(), c.product(before));
    split.push_back(c.product(after));
    axis = 1;
  } else {
    split.insert(split.begin(), before.begin(), before.end());
    llvm::append_range(split, after);
  }
  auto permutation = llvm::to_vector(llvm::seq<int64_t>(split.size()));
  std::swap(permutation[axis], permutation[axis + 1]);
  return {c.reshape(
      c.create<TransposeOp>(c.reshape(getX(), split), permutation), shape)};
}
