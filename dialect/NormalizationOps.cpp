//===- NormalizationOps.cpp - Layer, RMS and group norm -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Segments.h"

#include "tazza/Dialect/Statistics.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Shared rules and formulas
//===----------------------------------------------------------------------===//

/// Requires a shape of an operand, unless that is left out.
static void requireOperand(ShapeRule &rule, Value x, StringRef name,
                           Value operand, const Shape &expected) {
  if (!operand)
    return;
  rule.requireSameDType({x, operand});
  Shape shape = rule.getShape(operand);
  rule.requireEqual(expected, shape,
                    {"needs {} of shape {} for an input of shape {}, not {}",
                     name, expected, rule.getShape(x), shape});
}

namespace {
/// The shapes that go with a norm's input.
struct NormShapes {
  Shape parameters, statistics;
};
} // namespace

template <typename Adaptor>
static LogicalResult inferNorm(ShapeRule &rule, Adaptor op,
                               FailureOr<NormShapes> shapes) {
  if (failed(shapes))
    return failure();
  Value x = op.getX();
  requireEpsilon(rule, op.getEpsilon());
  requireOperand(rule, x, "scale", op.getScale(), shapes->parameters);
  requireOperand(rule, x, "bias", op.getBias(), shapes->parameters);
  for (const Shape &shape :
       {rule.getShape(x), shapes->statistics, shapes->statistics})
    rule.addResult(shape, getDType(x));
  return success();
}

template <typename Adaptor>
static LogicalResult inferGradients(ShapeRule &rule, Adaptor op,
                                    FailureOr<NormShapes> shapes) {
  if (failed(shapes))
    return failure();
  Value x = op.getX();
  Shape input = rule.getShape(x);
  requireOperand(rule, x, "dy", op.getDy(), input);
  requireOperand(rule, x, "mean", op.getMean(), shapes->statistics);
  requireOperand(rule, x, "inv_std", op.getInvStd(), shapes->statistics);
  requireOperand(rule, x, "scale", op.getScale(), shapes->parameters);
  for (const Shape &shape : {input, shapes->parameters, shapes->parameters})
    rule.addResult(shape, getDType(x));
  return success();
}

/// Widens `small`, and repeats it along all axes of `like` but `axes`.
static Term spreadAlong(Value small, ArrayRef<int64_t> axes, Term like) {
  Composer &c = like.getComposer();
  return like.wrap(c.broadcastLike(c.widen(small), axes, like));
}

/// Either parameter may be null.
static Term applyAffine(Term y, ArrayRef<int64_t> axes, Value scale,
                        Value bias = {}) {
  if (scale)
    y = y * spreadAlong(scale, axes, y);
  return bias ? y + spreadAlong(bias, axes, y) : y;
}

/// The distance between two halves cannot overflow.
static Term restandardize(Term x, Value mean, Value invStd,
                          ArrayRef<int64_t> statisticAxes) {
  auto spread = [&](Value statistic, double factor) {
    Term wide = x.wrap(x.getComposer().widen(statistic));
    return spreadAlong(wide * factor, statisticAxes, x);
  };
  return (x * 0.5 - spread(mean, 0.5)) * spread(invStd, 2);
}

static SmallVector<Value> castResults(Composer &c, Operation *op,
                                      ArrayRef<Value> results) {
  return llvm::map_to_vector(results, [&](Value result) {
    return c.cast(result, getDType(op->getResult(0)));
  });
}

//===----------------------------------------------------------------------===//
// Along axes
//===----------------------------------------------------------------------===//

static FailureOr<NormShapes> getLayerShapes(ShapeRule &rule, Value x,
                                            ArrayRef<int64_t> axes) {
  if (failed(rule.requireAxes(axes, getRank(x))))
    return failure();
  Shape shape = rule.getShape(x);
  return NormShapes{selectAxes(shape, axes),
                    selectAxes(shape, getOtherAxes(getRank(x), axes))};
}

LogicalResult LayerNormOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 1)))
    return failure();
  return inferNorm(rule, op, getLayerShapes(rule, op.getX(), op.getAxes()));
}

SmallVector<Value> LayerNormOp::decompose(Composer &c) {
  auto standard = StandardizeOp::create(c.getBuilder(), c.widen(getX()),
                                        getAxes(), getEpsilon());
  Term y = applyAffine({c, standard.getY()}, getAxes(), getScale(), getBias());
  return castResults(c, *this, {y, standard.getMean(), standard.getInvStd()});
}

LogicalResult LayerNormGradientOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferGradients(rule, op,
                        getLayerShapes(rule, op.getX(), op.getAxes()));
}

SmallVector<Value> LayerNormGradientOp::decompose(Composer &c) {
  Term x(c, c.widen(getX())), dy(c, c.widen(getDy()));
  SmallVector<int64_t> rows = getOtherAxes(getRank(x), getAxes());
  Term y = restandardize(x, getMean(), getInvStd(), rows);
  Term dx = spreadAlong(getInvStd(), rows, x) *
            removeMoments(applyAffine(dy, getAxes(), getScale()), y, getAxes());
  return castResults(c, *this, {dx, (dy * y).sum(rows), dy.sum(rows)});
}

LogicalResult RmsNormOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<NormShapes> shapes = getLayerShapes(rule, op.getX(), op.getAxes());
  if (failed(shapes))
    return failure();
  requireEpsilon(rule, op.getEpsilon());
  requireOperand(rule, op.getX(), "scale", op.getScale(), shapes->parameters);
  return rule.inferPointwise(op.getX());
}

SmallVector<Value> RmsNormOp::decompose(Composer &c) {
  Moments moments = Moments::buildAboutZero(c, getX(), getAxes(),
                                            getEpsilon().convertToDouble());
  Value gain = c.unreduce(1 / moments.getScaledDeviation(), getAxes(), getX());
  Term y = moments.scaledDistances * Term(c, gain);
  return castResults(c, *this, {applyAffine(y, getAxes(), getScale())});
}

//===----------------------------------------------------------------------===//
// In groups of channels
//===----------------------------------------------------------------------===//

namespace {
/// An input whose channel axis is split in two: the group, and the member.
struct Grouping {
  template <typename OpTy>
  explicit Grouping(OpTy op)
      : rank(getRank(op.getX())), axis(op.getOrder() == "NHWC" ? rank - 1 : 1),
        count(op.getGroups()) {}

  FailureOr<NormShapes> getShapes(ShapeRule &rule, Value x) const;
  Shape splitChannels(Composer &c, Size channels) const {
    int64_t divisor = std::max<int64_t>(count, 1);
    return {divisor, c.div(channels, divisor)};
  }
  Term split(Composer &c, Value tensor) const;

  int64_t rank, axis, count;
};
} // namespace

FailureOr<NormShapes> Grouping::getShapes(ShapeRule &rule, Value x) const {
  Shape shape = rule.getShape(x);
  if (rank < 2 || rank >= kMaxRank)
    return rule.fail({"needs an input of rank 2 to {}, not rank {}: shape {}",
                      kMaxRank - 1, rank, shape});
  Size channels = shape[axis];
  // Where the channels are dynamic, the error waits until it can count them.
  rule.require(count < 1 ? rule.less(channels, 0)
                         : rule.equal(rule.rem(channels, count), 0),
               {"cannot split {} channels into {} groups", channels, count});
  Shape statistics{shape[0], std::max<int64_t>(count, 1)};
  return NormShapes{{channels}, statistics};
}

Term Grouping::split(Composer &c, Value tensor) const {
  Shape shape = c.getShape(tensor);
  Shape parts = splitChannels(c, shape[axis]);
  shape.insert(shape.erase(shape.begin() + axis), parts.begin(), parts.end());
  return {c, c.reshape(c.widen(tensor), shape)};
}

LogicalResult GroupNormOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 1)))
    return failure();
  return inferNorm(rule, op, Grouping(op).getShapes(rule, op.getX()));
}

SmallVector<Value> GroupNormOp::decompose(Composer &c) {
  Grouping groups(*this);
  Value x = groups.split(c, getX());
  auto standard = StandardizeOp::create(
      c.getBuilder(), x, getOtherAxes(getRank(x), {0, groups.axis}),
      getEpsilon());
  Term y(c, c.reshape(standard.getY(), c.getShape(getX())));
  y = applyAffine(y, groups.axis, getScale(), getBias());
  return castResults(c, *this, {y, standard.getMean(), standard.getInvStd()});
}

LogicalResult GroupNormGradientOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferGradients(rule, op, Grouping(op).getShapes(rule, op.getX()));
}

SmallVector<Value> GroupNormGradientOp::decompose(Composer &c) {
  Grouping groups(*this);
  Term x = groups.split(c, getX()), dy = groups.split(c, getDy());
  int64_t rank = getRank(x), group = groups.axis, member = group + 1;
  SmallVector<int64_t> rows{0, group};
  Shape shape = c.getShape(getX());
  Value scale = getScale();
  if (scale)
    scale = c.reshape(scale, groups.splitChannels(c, shape[group]));
  Term y = restandardize(x, getMean(), getInvStd(), rows);

  // Every other sum follows from those over each plane, so one pass serves all.
  SmallVector<int64_t> plane = getOtherAxes(rank, {0, group, member});
  Term dscales = (dy * y).sum(plane), dbiases = dy.sum(plane);
  Term count = countElements(x, getOtherAxes(rank, rows));
  auto averageInGroup = [&](Term sums) {
    return spreadAlong(applyAffine(sums, {1, 2}, scale).sum(2) / count, rows,
                       x);
  };
  Term dx = applyAffine(dy, {group, member}, scale) - averageInGroup(dbiases);
  dx = spreadAlong(getInvStd(), rows, x) * (dx - y * averageInGroup(dscales));
  return castResults(c, *this,
                     {c.reshape(dx, shape),
                      c.reshape(dscales.sum(0), shape[group]),
                      c.reshape(dbiases.sum(0), shape[group])});
}
