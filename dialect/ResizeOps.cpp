//===- ResizeOps.cpp - Resampling -----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each axis is resampled in turn, by gathers and weights. A coordinate is one
// quotient of whole numbers in float64, so one that should be whole is.

#include "tazza/Dialect/Term.h"

using namespace mlir;
using namespace mlir::tazza;

template <typename OpTy>
static int64_t getFirstResizedAxis(OpTy op) {
  return getRank(op.getX()) - std::ssize(op.getStaticSizes()) -
         (op.getOrder() == "NHWC");
}

LogicalResult ResizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape shape = rule.getShape(op.getX());
  Shape sizes = rule.getSizes(op.getStaticSizes(), op.getSizes());
  Type dtype = getDType(op.getX());
  int64_t first = getFirstResizedAxis(op);
  if (sizes.empty() || first < 0)
    return rule.fail({"cannot resize an {} input of shape {} to {}",
                      op.getOrder(), shape, sizes});
  if (op.getMode() == "nearest")
    rule.require(!op.getAlignCorners() && !op.getAntialias(),
                 {"takes neither 'align_corners' nor 'antialias' in the mode "
                  "'nearest'"});
  else
    rule.require(isa<FloatType>(dtype),
                 Message("needs floats to interpolate, not {}", dtype)
                     .as(ErrorKind::Type));
  for (auto [offset, size] : llvm::enumerate(sizes)) {
    int64_t axis = first + static_cast<int64_t>(offset);
    rule.require(
        rule.either(rule.less(0, shape[axis]), rule.lessEqual(size, 0)),
        {"cannot make {} elements of none, on axis {}", size, axis});
    shape[axis] = size;
  }
  rule.requireValid(shape);
  rule.addResult(shape, dtype);
  return success();
}

/// Keys' cubic filter with the parameter `a`, or else the triangle.
static Term evaluateFilter(Term distance, bool isCubic, double a) {
  Term x = abs(distance);
  if (!isCubic)
    return maximum(1 - x, 0);
  Term near = evaluatePolynomial(x, {1, 0, -(a + 3), a + 2});
  Term far = evaluatePolynomial(x, {-4 * a, 8 * a, -5 * a, a});
  return where(x < 1, near, where(x < 2, far, 0));
}

namespace {
/// Takes one axis from `from` elements to `to`.
class AxisResampler {
public:
  AxisResampler(Composer &c, ResizeOp op, int64_t axis, Size from, Size to)
      : c(c), op(op), axis(axis), from(from), to(to),
        isCubic(op.getMode() == "cubic"), radius(isCubic ? 2 : 1),
        span(op.getAlignCorners() ? c.sub(from, 1) : from),
        numSteps(c.max(op.getAlignCorners() ? c.sub(to, 1) : to, 1)) {}

  Value pickNearest(Value x) {
    return gather(x, floor(count(to) * number(from) / number(numSteps)));
  }
  Value interpolate(Value x);
  Value average(Value x);

private:
  static Term floor(Term x) { return x.apply<FloorOp>(); }
  Term number(Size size) { return Term(c, c.fromSize(size)).toFloat64(); }
  Term count(Size size) { return Term(c, c.iota(size)).toFloat64(); }
  Term gather(Value x, Term positions) {
    Value indices = positions.cast(c.getBuilder().getI64Type());
    return {c, c.create<GatherOp>(x, indices, axis)};
  }
  Term gatherWeighed(Value x, Term positions, Term weights);

  Composer &c;
  ResizeOp op;
  int64_t axis;
  Size from, to;
  bool isCubic;
  int64_t radius;
  /// The result's elements are `span / numSteps` apart.
  Size span, numSteps;
};
} // namespace

Term AxisResampler::gatherWeighed(Value x, Term positions, Term weights) {
  Term taken = gather(x, positions);
  auto axes = llvm::to_vector(llvm::seq(axis, axis + getRank(positions)));
  weights =
      weights.wrap(c.broadcastLike(weights.cast(getDType(x)), axes, taken));
  return where(weights == 0, 0, taken * weights);
}

Value AxisResampler::interpolate(Value x) {
  constexpr double kCubicParameter = -0.75;
  Term index = count(to), steps = number(numSteps);
  Term center = op.getAlignCorners()
                    ? index * number(span) / steps
                    : ((2 * index + 1) * number(span) - steps) / (2 * steps);
  if (!isCubic)
    center = maximum(center, 0);
  Term start = floor(center);
  Value sum;
  for (int64_t tap : llvm::seq_inclusive(1 - radius, radius)) {
    Term position = start + static_cast<double>(tap);
    Term term = gatherWeighed(
        x, position,
        evaluateFilter(center - position, isCubic, kCubicParameter));
    sum = sum ? term.wrap(sum) + term : term;
  }
  return sum;
}

Value AxisResampler::average(Value x) {
  constexpr double kCubicParameter = -0.5;
  // A lone element has no distance to the next, if the corners are aligned.
  Size reach = op.getAlignCorners() ? c.select(c.less(1, to), span, 0) : span;
  Size widened = c.max(reach, numSteps);
  Size numTaps = c.min(
      c.add(c.mul(c.ceilDiv(c.mul(widened, radius), numSteps), 2), 1), from);
  Shape shape{to, numTaps};
  auto spread = [&](Term vector, int64_t along) {
    return vector.wrap(c.broadcast(vector, along, shape));
  };

  // Lengths count in halves of 1 / numSteps, which makes them whole.
  Term unit = 2 * number(numSteps), width = 2 * number(widened);
  Term center = (2 * count(to) + 1) * number(reach) - number(numSteps);
  Term start = floor((center - width * static_cast<double>(radius)) / unit) + 1;
  Term positions = spread(maximum(start, 0), 0) + spread(count(numTaps), 1);
  Term weights = evaluateFilter((positions * unit - spread(center, 0)) / width,
                                isCubic, kCubicParameter);
  weights = where(positions < number(from), weights, 0);
  Term total = weights.sum(1);
  weights = weights / spread(where(total == 0, 1, total), 0);
  return gatherWeighed(x, positions, weights).sum(axis + 1);
}

SmallVector<Value> ResizeOp::decompose(Composer &c) {
  bool isNearest = getMode() == "nearest";
  Value y = isNearest ? getX() : c.widen(getX());
  Shape input = c.getShape(y), sizes = getListedShape(*this);
  int64_t first = getFirstResizedAxis(*this);
  for (int64_t axis :
       llvm::reverse(llvm::seq(first, first + std::ssize(sizes)))) {
    Size size = sizes[axis - first];
    if (size == input[axis])
      continue;
    AxisResampler resampler(c, *this, axis, input[axis], size);
    if (isNearest)
      y = resampler.pickNearest(y);
    else
      y = getAntialias() ? resampler.average(y) : resampler.interpolate(y);
  }
  return {c.cast(y, getDType(getX()))};
}
