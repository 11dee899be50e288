//===- ImageOps.cpp - Ops on image planes ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::tazza;

static SmallVector<int64_t> getWrittenAxes(std::optional<ArrayAttr> axes) {
  if (!axes)
    return {-2, -1};
  return extractFromIntegerArrayAttr<int64_t>(*axes);
}

/// The two axes of a plane, ascending, for an op that has been verified.
static SmallVector<int64_t> getPlaneAxes(std::optional<ArrayAttr> written,
                                         int64_t rank) {
  SmallVector<int64_t> axes = getWrittenAxes(written);
  for (int64_t &axis : axes)
    axis = (axis + rank) % rank;
  llvm::sort(axes);
  return axes;
}

static FailureOr<SmallVector<int64_t>>
requirePlane(ShapeRule &rule, Value image, std::optional<ArrayAttr> written) {
  int64_t rank = getRank(image);
  if (rank < 2)
    return rule.fail({"needs an input of rank 2 or more, not rank {}: shape {}",
                      rank, rule.getShape(image)});
  SmallVector<int64_t> axes = getWrittenAxes(written);
  for (int64_t axis : axes)
    if (failed(rule.resolveAxis(axis, rank)))
      return failure();
  SmallVector<int64_t> plane = getPlaneAxes(written, rank);
  if (plane.size() != 2 || plane[0] == plane[1])
    return rule.fail(
        {"needs two different axes, not {}", Shape(ArrayRef(axes))});
  return plane;
}

LogicalResult IntegralImageOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<SmallVector<int64_t>> axes =
      requirePlane(rule, op.getX(), op.getAxes());
  if (failed(axes))
    return failure();
  Shape shape = rule.getShape(op.getX());
  for (int64_t axis : *axes)
    shape[axis] = rule.add(shape[axis], 1);
  rule.requireValid(shape);
  Type dtype = getDType(op.getX());
  if (!isa<FloatType>(dtype))
    dtype = IntegerType::get(dtype.getContext(), 64);
  rule.addResult(shape, op.getDtype().value_or(dtype));
  return success();
}

SmallVector<int64_t> IntegralImageOp::getPlane() {
  return getPlaneAxes(getAxes(), getRank(getX()));
}

SmallVector<Value> IntegralImageOp::decompose(Composer &c) {
  int64_t rank = getRank(getX());
  SmallVector<int64_t> axes = getPlane();
  Shape low(rank, 0), high(rank, 0);
  for (int64_t axis : axes)
    low[axis] = 1;
  Value padded = c.padWithZeros(c.cast(getX(), getDType(getY())), low, high);
  return {c.create<ScanOp>(padded, axes)};
}

LogicalResult Caffe2IntegralImageGradientOp::inferShapes(ShapeRule &rule,
                                                         Adaptor op) {
  FailureOr<SmallVector<int64_t>> axes =
      requirePlane(rule, op.getX(), std::nullopt);
  if (failed(axes))
    return failure();
  Shape shape = rule.getShape(op.getX()), expected = shape;
  for (int64_t axis : *axes)
    expected[axis] = rule.add(shape[axis], 1);
  Shape found = rule.getShape(op.getDy());
  rule.requireEqual(found, expected,
                    {"needs a dy of shape {} for an input of shape {}, not {}",
                     expected, shape, found});
  rule.addResult(shape, rule.requireSameDType(op.getOperands()));
  return success();
}

SmallVector<Value> Caffe2IntegralImageGradientOp::decompose(Composer &c) {
  int64_t rank = getRank(getX());
  Value corner = c.slice(getDy(), Shape(rank, 0), c.getShape(getX()));
  return {c.create<ScanOp>(corner, getPlaneAxes(std::nullopt, rank))};
}
