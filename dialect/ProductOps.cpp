//===- ProductOps.cpp - Contractions and sliding windows ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Segments.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// ContractOp
//===----------------------------------------------------------------------===//

LogicalResult ContractOp::inferShapes(ShapeRule &rule, Adaptor op) {
  const Shape shapes[] = {rule.getShape(op.getLhs()),
                          rule.getShape(op.getRhs())};
  const ArrayRef<int64_t> labels[] = {op.getLhsLabels(), op.getRhsLabels()};
  int64_t numLabels = 0;
  for (auto [shape, list] : llvm::zip_equal(shapes, labels)) {
    auto isProper = [&](int64_t label) {
      return 0 <= label && label < 2 * kMaxRank &&
             llvm::count(list, label) == 1;
    };
    if (list.size() != shape.size() || !llvm::all_of(list, isProper))
      return rule.fail({"needs a different label from 0 to {} for each axis of "
                        "shape {}, not {}",
                        2 * kMaxRank - 1, shape, Shape(list)});
    for (int64_t label : list)
      numLabels = std::max(numLabels, label + 1);
  }
  auto rank = static_cast<int64_t>(op.getRank());
  if (rank < 0 || rank > numLabels)
    return rule.fail(
        {"has {} labels for a result of rank {}", numLabels, rank});

  Shape result;
  for (int64_t label : llvm::seq(numLabels)) {
    SmallVector<int64_t, 2> axes;
    Shape sizes;
    for (auto [shape, list] : llvm::zip_equal(shapes, labels)) {
      if (const int64_t *at = llvm::find(list, label); at != list.end()) {
        axes.push_back(at - list.begin());
        sizes.push_back(shape[axes.back()]);
      }
    }
    if (sizes.size() < (label < rank ? 1 : 2))
      return rule.fail({"needs label {} in {} of {} and {}", label,
                        StringRef(label < rank ? "one" : "both"),
                        Shape(labels[0]), Shape(labels[1])});
    if (sizes.size() == 2)
      sizes[0] = rule.requireEqual(
          sizes[0], sizes[1],
          {"cannot multiply shapes {} and {}: axis {} of the first has size "
           "{}, and axis {} of the second {}",
           shapes[0], shapes[1], axes[0], sizes[0], axes[1], sizes[1]});
    if (label < rank)
      result.push_back(sizes[0]);
  }
  if (op.getMask())
    rule.requireSameShape({op.getLhs(), op.getMask()});
  if (op.getBytes() &&
      (op.getMask() || !getDType(op.getLhs()).isSignlessInteger(32)))
    return rule.fail({"needs factors of i32 and no mask for 'bytes'"});
  rule.requireValid(result);
  rule.addResult(result, rule.requireSameDType({op.getLhs(), op.getRhs()}));
  return success();
}

SmallVector<int64_t> ContractOp::getResultLabels() {
  return getOtherAxes(getType().getRank(), {});
}

SmallVector<int64_t> ContractOp::getSummedAxes() {
  ArrayRef<int64_t> labels = getLhsLabels();
  SmallVector<int64_t> axes;
  for (int64_t label = getType().getRank(); llvm::is_contained(labels, label);
       ++label)
    axes.push_back(llvm::find(labels, label) - labels.begin());
  return axes;
}

//===----------------------------------------------------------------------===//
// WindowsOp and OverlapAddOp
//===----------------------------------------------------------------------===//

/// Requires that the op's windows lie within axes of the given `sizes`.
template <typename Adaptor>
static LogicalResult requireWindowsFit(ShapeRule &rule, Adaptor op,
                                       const Shape &sizes, const Shape &counts,
                                       const Shape &window) {
  ArrayRef<int64_t> strides = op.getStrides(), dilations = op.getDilations();
  if (!llvm::all_equal({op.getAxes().size(), sizes.size(), counts.size(),
                        window.size(), strides.size(), dilations.size()}))
    return rule.fail({"needs one of each size, stride and dilation for each of "
                      "axes {}",
                      Shape(op.getAxes())});
  for (auto [axis, size, count, length, stride, dilation] : llvm::zip_equal(
           op.getAxes(), sizes, counts, window, strides, dilations)) {
    if (std::min(stride, dilation) < 1 ||
        std::max(stride, dilation) > INT32_MAX)
      return rule.fail(
          {"needs strides and dilations from 1 to 2^31 - 1, not {} and {}",
           Shape(strides), Shape(dilations)});
    // Dividing, unlike multiplying, cannot overflow.
    Size fits = rule.lessEqual(length, rule.ceilDiv(size, dilation));
    Size starts = rule.sub(size, rule.mul(rule.sub(length, 1), dilation));
    fits = rule.both(
        fits, rule.lessEqual(count, rule.ceilDiv(rule.max(starts, 0), stride)));
    rule.require(
        rule.either(rule.equal(rule.min(count, length), 0), fits),
        {"cannot fit {} windows of {} elements, with stride {} and dilation "
         "{}, on axis {}, which has size {}",
         count, length, stride, dilation, axis, size});
  }
  return success();
}

LogicalResult WindowsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 1)))
    return failure();
  Shape shape = rule.getShape(op.getInput());
  Shape counts = rule.getSizes(op.getStaticCounts(), op.getCounts());
  Shape window = rule.getSizes(op.getStaticWindow(), op.getWindow());
  if (failed(rule.requireAxes(op.getAxes(), shape.size())) ||
      failed(requireWindowsFit(rule, op, selectAxes(shape, op.getAxes()),
                               counts, window)))
    return failure();
  for (auto [axis, count] : llvm::zip_equal(op.getAxes(), counts))
    shape[axis] = count;
  llvm::append_range(shape, window);
  rule.requireValid(shape);
  rule.addResult(shape, getDType(op.getInput()));
  return success();
}

LogicalResult OverlapAddOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  Shape sizes = rule.getSizes(op.getStaticSizes(), op.getSizes());
  ArrayRef<int64_t> axes = op.getAxes();
  if (input.size() < 2 * axes.size())
    return rule.fail(
        {"cannot take shape {} for windows along axes {}", input, Shape(axes)});
  Shape shape(ArrayRef(input).drop_back(axes.size()));
  if (failed(rule.requireAxes(axes, shape.size())) ||
      failed(requireWindowsFit(rule, op, sizes, selectAxes(shape, axes),
                               Shape(ArrayRef(input).take_back(axes.size())))))
    return failure();
  for (auto [axis, size] : llvm::zip_equal(axes, sizes))
    shape[axis] = size;
  rule.requireValid(shape);
  rule.addResult(shape, getDType(op.getInput()));
  return success();
}

//===----------------------------------------------------------------------===//
// JoinPanelsOp
//===----------------------------------------------------------------------===//

LogicalResult JoinPanelsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape shape = rule.getShape(op.getInput());
  auto axis = static_cast<int64_t>(op.getAxis());
  auto size = static_cast<int64_t>(op.getSize());
  if (shape.empty())
    return rule.fail({"needs an input with an axis"});
  Size width = shape.pop_back_val();
  if (failed(rule.requireAxes(axis, shape.size())))
    return failure();
  rule.require(rule.lessEqual(size, rule.mul(shape[axis], width)),
               {"cannot take {} elements from {} panels of {}", size,
                shape[axis], width});
  shape[axis] = size;
  rule.requireValid(shape);
  rule.addResult(shape, getDType(op.getInput()));
  return success();
}

Value JoinPanelsOp::split(Composer &c, Value tensor, int64_t axis,
                          Size numPanels, Size width) {
  Shape shape = c.getShape(tensor), none(shape.size(), 0), missing = none;
  missing[axis] = c.sub(c.mul(numPanels, width), shape[axis]);
  if (!missing[axis].is(0))
    tensor = c.padWithZeros(tensor, none, missing);
  shape[axis] = numPanels;
  shape.insert(shape.begin() + axis + 1, width);
  SmallVector<int64_t> order = getOtherAxes(shape.size(), axis + 1);
  order.push_back(axis + 1);
  return c.transpose(c.reshape(tensor, shape), order);
}

//===----------------------------------------------------------------------===//
// JoinBytesOp
//===----------------------------------------------------------------------===//

LogicalResult JoinBytesOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape shape = rule.getShape(op.getInput());
  auto axis = static_cast<int64_t>(op.getAxis());
  if (failed(rule.requireAxes(axis, shape.size())))
    return failure();
  rule.require(
      rule.equal(rule.rem(shape[axis], kNumBytes), 0),
      {"needs a multiple of 4 bytes along axis {}, not {}", axis, shape[axis]});
  shape[axis] = rule.div(shape[axis], kNumBytes);
  rule.addResult(shape, IntegerType::get(op.getInput().getContext(), 32));
  return success();
}
