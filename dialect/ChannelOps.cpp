//===- ChannelOps.cpp - Per-channel ops -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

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
    return composer.reduce(Combiner::Sum, tensor,
                           getOtherAxes(getRank(x), axis));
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
  rule.addResult(x->channels(), x->dtype);
  rule.addResult(x->channels(), x->dtype);
  return success();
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
