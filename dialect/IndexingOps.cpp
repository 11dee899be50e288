//===- IndexingOps.cpp - Primitives that move elements --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Folding.h"
#include "Segments.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tazza;

static LogicalResult requireOnePerAxis(ShapeRule &rule, StringRef what,
                                       size_t count, size_t rank) {
  if (count == rank)
    return success();
  return rule.fail({"has {} {} for an input of rank {}",
                    static_cast<int64_t>(count), what,
                    static_cast<int64_t>(rank)});
}

static bool areAll(ArrayRef<int64_t> values, int64_t expected) {
  return llvm::all_of(values, [&](int64_t value) { return value == expected; });
}

//===----------------------------------------------------------------------===//
// BroadcastOp
//===----------------------------------------------------------------------===//

LogicalResult BroadcastOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  Shape shape = rule.getSizes(op.getStaticSizes(), op.getSizes());
  ArrayRef<int64_t> axes = op.getAxes();
  if (failed(requireOnePerAxis(rule, "axes", axes.size(), input.size())) ||
      failed(rule.requireAxes(axes, shape.size())))
    return failure();

  Shape kept = selectAxes(shape, axes);
  kept = rule.requireEqual(kept, input,
                           {"cannot broadcast shape {} to {} along axes {}",
                            input, shape, Shape(axes)});
  for (auto [axis, size] : llvm::zip_equal(axes, kept))
    shape[axis] = size;
  rule.requireValid(shape);
  rule.addResult(shape, getDType(op.getInput()));
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return foldTo(*this, getInput());
  setAxes(llvm::map_to_vector(inner.getAxes(),
                              [&](int64_t axis) { return getAxes()[axis]; }));
  getInputMutable().assign(inner.getInput());
  return getResult();
}

//===----------------------------------------------------------------------===//
// ReshapeOp
//===----------------------------------------------------------------------===//

LogicalResult ReshapeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  Shape shape = rule.getSizes(op.getStaticSizes(), op.getSizes());
  rule.requireValid(shape);
  Size before = rule.product(input);
  Size after = rule.product(shape);
  rule.require(rule.equal(before, after),
               {"cannot reshape {} to {}: {} elements are not {}", input, shape,
                before, after});
  rule.addResult(shape, getDType(op.getInput()));
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  Operation *inner = getInput().getDefiningOp();
  if (isa_and_present<ReshapeOp, tensor::CastOp>(inner)) {
    getInputMutable().assign(inner->getOperand(0));
    return getResult();
  }
  // With two dynamic sizes, equal types do not mean equal shapes.
  return getType().hasStaticShape() ? foldTo(*this, getInput()) : nullptr;
}

//===----------------------------------------------------------------------===//
// TransposeOp
//===----------------------------------------------------------------------===//

LogicalResult TransposeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  ArrayRef<int64_t> permutation = op.getPermutation();
  if (permutation.size() != input.size() || !isPermutationVector(permutation))
    return rule.fail({"needs a permutation of {} axes, not {}",
                      getRank(op.getInput()), Shape(permutation)});
  rule.addResult(applyPermutation(input, permutation), getDType(op.getInput()));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (auto inner = getInput().getDefiningOp<TransposeOp>()) {
    setPermutation(applyPermutation(inner.getPermutation(), getPermutation()));
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  return isIdentityPermutation(getPermutation()) ? foldTo(*this, getInput())
                                                 : nullptr;
}

//===----------------------------------------------------------------------===//
// SliceOp
//===----------------------------------------------------------------------===//

static LogicalResult requireSlice(ShapeRule &rule, const Shape &input,
                                  const Shape &offsets, const Shape &sizes,
                                  ArrayRef<int64_t> steps) {
  if (failed(
          requireOnePerAxis(rule, "offsets", offsets.size(), input.size())) ||
      failed(requireOnePerAxis(rule, "sizes", sizes.size(), input.size())) ||
      failed(requireOnePerAxis(rule, "steps", steps.size(), input.size())))
    return failure();

  for (int64_t axis : llvm::seq<int64_t>(input.size())) {
    Size extent = input[axis], offset = offsets[axis], size = sizes[axis];
    int64_t step = steps[axis];
    if (step < 1 || step > kMaxElements)
      return rule.fail({"needs steps from 1 to 2^59, not {}", step});
    if (offset.is(0) && size == extent && step == 1)
      continue;
    Size starts = rule.lessEqual(0, offset);
    starts = rule.both(starts, rule.lessEqual(offset, extent));
    Size available = rule.ceilDiv(rule.sub(extent, offset), step);
    Size ends = rule.lessEqual(0, size);
    ends = rule.both(ends, rule.lessEqual(size, available));
    rule.require(rule.both(starts, ends),
                 Message("cannot take {} elements from index {} in steps of {} "
                         "on axis {}, which has size {}",
                         size, offset, step, axis, extent)
                     .as(ErrorKind::Index));
  }
  return success();
}

LogicalResult SliceOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 1)))
    return failure();
  Shape input = rule.getShape(op.getInput());
  Shape offsets = rule.getSizes(op.getStaticOffsets(), op.getOffsets());
  Shape sizes = rule.getSizes(op.getStaticSizes(), op.getSizes());
  rule.addResult(sizes, getDType(op.getInput()));
  return requireSlice(rule, input, offsets, sizes, op.getSteps());
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return getType().hasStaticShape() ? foldTo(*this, getInput()) : nullptr;
}

//===----------------------------------------------------------------------===//
// UpdateSliceOp
//===----------------------------------------------------------------------===//

LogicalResult UpdateSliceOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  Shape offsets = rule.getSizes(op.getStaticOffsets(), op.getOffsets());
  rule.addResult(input, rule.requireSameDType({op.getUpdate(), op.getInput()}));
  return requireSlice(rule, input, offsets, rule.getShape(op.getUpdate()),
                      op.getSteps());
}

OpFoldResult UpdateSliceOp::fold(FoldAdaptor) {
  if (llvm::is_contained(getUpdate().getType().getShape(), 0))
    return foldTo(*this, getInput());
  return getType().hasStaticShape() ? foldTo(*this, getUpdate()) : nullptr;
}

//===----------------------------------------------------------------------===//
// FlipOp
//===----------------------------------------------------------------------===//

LogicalResult FlipOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(rule.requireAxes(op.getAxes(), getRank(op.getInput()))))
    return failure();
  return rule.inferPointwise(op.getInput());
}

OpFoldResult FlipOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<FlipOp>();
  if (inner && inner.getAxes() == getAxes())
    return foldTo(*this, inner.getInput());
  return getAxes().empty() ? foldTo(*this, getInput()) : nullptr;
}

//===----------------------------------------------------------------------===//
// PadOp
//===----------------------------------------------------------------------===//

LogicalResult PadOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 2)))
    return failure();
  rule.requireScalar(op.getValue(), "value");
  rule.requireSameDType({op.getInput(), op.getValue()});
  return inferPadded(rule, op.getInput(),
                     rule.getSizes(op.getStaticLow(), op.getLow()),
                     rule.getSizes(op.getStaticHigh(), op.getHigh()));
}

LogicalResult PadOp::inferPadded(ShapeRule &rule, Value input, const Shape &low,
                                 const Shape &high) {
  Shape shape = rule.getShape(input);
  if (failed(requireOnePerAxis(rule, "low widths", low.size(), shape.size())) ||
      failed(requireOnePerAxis(rule, "high widths", high.size(), shape.size())))
    return failure();

  Size inRange = 1;
  for (Size width : llvm::concat<const Size>(low, high)) {
    inRange = rule.both(inRange, rule.lessEqual(0, width));
    inRange = rule.both(inRange, rule.lessEqual(width, kMaxElements));
  }
  rule.require(inRange,
               {"needs widths from 0 to 2^59, not {} and {}", low, high});
  for (auto [size, before, after] : llvm::zip_equal(shape, low, high))
    size = rule.add(size, rule.add(before, after));
  rule.requireValid(shape);
  rule.addResult(shape, getDType(input));
  return success();
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  if (areAll(getStaticLow(), 0) && areAll(getStaticHigh(), 0))
    return foldTo(*this, getInput());
  return {};
}

/// Leading zeros commute with a running sum. Ahead of the scan they are part of
/// its loads, where behind it they would take another pass over its result.
LogicalResult PadOp::canonicalize(PadOp op, PatternRewriter &rewriter) {
  auto scan = op.getInput().getDefiningOp<ScanOp>();
  if (!scan || !scan->hasOneUse() || scan.getCombiner() != Combiner::Sum)
    return rewriter.notifyMatchFailure(op, "does not pad a scan of its own");
  Value fill = op.getValue();
  while (auto cast = fill.getDefiningOp<CastOp>())
    fill = cast->getOperand(0);
  if (!matchPattern(fill, m_Zero()) && !matchPattern(fill, m_PosZeroFloat()))
    return rewriter.notifyMatchFailure(op, "does not pad with zeros");
  ArrayRef<int64_t> trailing =
      scan.getReverse() ? op.getStaticLow() : op.getStaticHigh();
  if (llvm::any_of(scan.getAxes(), [&](int64_t a) { return trailing[a] != 0; }))
    return rewriter.notifyMatchFailure(op, "pads where the sums end");

  Operation *padded = rewriter.clone(*op);
  padded->setOperand(0, scan.getInput());
  rewriter.replaceOpWithNewOp<ScanOp>(op, op.getType(), padded->getResult(0),
                                      scan.getAxes(), scan.getReverse());
  return success();
}

//===----------------------------------------------------------------------===//
// ConcatenateOp
//===----------------------------------------------------------------------===//

LogicalResult ConcatenateOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (op.getInputs().empty())
    return rule.fail({"needs at least one input"});
  Shape first = rule.getShape(op.getInputs().front());
  auto axis = static_cast<int64_t>(op.getAxis());
  if (failed(rule.requireAxes(axis, first.size())))
    return failure();

  Shape shape = first;
  for (Value input : op.getInputs().drop_front()) {
    Shape other = rule.getShape(input);
    Message mismatch("cannot join shapes {} and {} along axis {}", first, other,
                     axis);
    if (other.size() != shape.size())
      return rule.fail(mismatch);
    // Capping the running total keeps it from wrapping back into range.
    Size total = rule.min(rule.add(shape[axis], other[axis]), 2 * kMaxElements);
    shape[axis] = other[axis] = 0;
    shape = rule.requireEqual(shape, other, mismatch);
    shape[axis] = total;
  }
  rule.requireValid(shape);
  rule.addResult(shape, rule.requireSameDType(op.getInputs()));
  return success();
}

OpFoldResult ConcatenateOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? foldTo(*this, getInputs()[0]) : nullptr;
}

//===----------------------------------------------------------------------===//
// GatherOp
//===----------------------------------------------------------------------===//

LogicalResult GatherOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferPicked(rule, op.getInput(), op.getIndices(), op.getAxis());
}

LogicalResult GatherOp::inferPicked(ShapeRule &rule, Value input, Value indices,
                                    int64_t axis) {
  Shape shape = rule.getShape(input);
  Shape picks = rule.getShape(indices);
  if (failed(rule.requireAxes(axis, shape.size())))
    return failure();

  Size hasSource = rule.less(0, shape[axis]);
  rule.require(rule.either(hasSource, rule.equal(rule.product(picks), 0)),
               Message("cannot pick from axis {}, which is empty", axis)
                   .as(ErrorKind::Index));
  shape.insert(shape.erase(shape.begin() + axis), picks.begin(), picks.end());
  rule.requireValid(shape);
  rule.addResult(shape, getDType(input));
  return success();
}

//===----------------------------------------------------------------------===//
// ScatterOp and ScatterAddOp
//===----------------------------------------------------------------------===//

/// The shape that `elements` are scattered over, if its axis 1 has `size`.
static FailureOr<Shape> inferScattered(ShapeRule &rule, StringRef what,
                                       Value elements, Value indices,
                                       Size size) {
  Shape shape = rule.getShape(elements), count = rule.getShape(indices);
  Message mismatch("needs {} of rank 3 and an index for each along axis 1, "
                   "not shapes {} and {}",
                   what, shape, count);
  if (shape.size() != 3)
    return rule.fail(mismatch);
  rule.requireEqual(ArrayRef(shape).slice(1, 1), count, mismatch);
  Size hasRoom = rule.less(0, size);
  rule.require(rule.either(hasRoom, rule.equal(shape[1], 0)),
               {"cannot put {} {} on an empty axis", shape[1], what});
  shape[1] = size;
  return shape;
}

LogicalResult ScatterOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  if (input.size() != 3)
    return rule.fail({"needs an input of rank 3, not shape {}", input});
  FailureOr<Shape> shape = inferScattered(rule, "updates", op.getUpdates(),
                                          op.getIndices(), input[1]);
  if (failed(shape))
    return failure();
  input = rule.requireEqual(input, *shape,
                            {"cannot put updates of shape {} into shape {}",
                             rule.getShape(op.getUpdates()), input});
  Type dtype = rule.requireSameDType({op.getInput(), op.getUpdates()});
  if (std::optional<Combiner> combiner = op.getCombiner())
    rule.require(
        !dtype.isInteger(1) || combiner == Combiner::Max ||
            combiner == Combiner::Min,
        Message("cannot take the {} of bools", stringifyCombiner(*combiner))
            .as(ErrorKind::Type));
  rule.addResult(input, dtype);
  return success();
}

LogicalResult ScatterAddOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<Shape> shape =
      inferScattered(rule, "terms", op.getTerms(), op.getIndices(),
                     rule.getSize(op.getSize()));
  if (failed(shape))
    return failure();
  rule.requireValid(*shape);
  rule.addResult(*shape, getDType(op.getTerms()));
  return success();
}

//===----------------------------------------------------------------------===//
// JoinRowsOp
//===----------------------------------------------------------------------===//

LogicalResult JoinRowsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape rows = rule.getShape(op.getRows());
  Shape ends = rule.getShape(op.getEnds());
  Message mismatch(
      "needs a matrix and an end for each row, not shapes {} and {}", rows,
      ends);
  if (rows.size() != 2)
    return rule.fail(mismatch);
  rule.requireEqual(ArrayRef(rows).take_front(), ends, mismatch);
  Size size = rule.getSize(op.getSize());
  rule.requireValid(size);
  rule.addResult(size, getDType(op.getRows()));
  return success();
}
