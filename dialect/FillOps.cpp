//===- FillOps.cpp - Fills that are not random ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult ConstantFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  rule.requireScalar(op.getValue(), "value");
  return rule.inferListed(op, getDType(op.getValue()));
}

SmallVector<Value> ConstantFillOp::decompose(Composer &c) {
  return {c.broadcast(getValue(), {}, getListedShape(*this))};
}

LogicalResult DiagonalFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  rule.requireScalar(op.getValue(), "value");
  return rule.inferListed(op, getDType(op.getValue()));
}

SmallVector<Value> DiagonalFillOp::decompose(Composer &c) {
  Shape shape = getListedShape(*this);
  auto getIndices = [&](int64_t axis) {
    return c.broadcast(c.iota(shape[axis]), axis, shape);
  };
  Value y = c.broadcast(getValue(), {}, shape);
  for (int64_t axis = 1; axis < std::ssize(shape); ++axis) {
    Value previous = getIndices(axis - 1);
    y = c.where(c.compare(Predicate::EQ, previous, getIndices(axis)), y, 0.0);
  }
  return {y};
}

LogicalResult RangeFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferListed(op, op.getDtype());
}

SmallVector<Value> RangeFillOp::decompose(Composer &c) {
  return {c.cast(c.iota(getListedShape(*this)), getDtype())};
}

LogicalResult LengthsRangeFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape shape = rule.getShape(op.getLengths());
  rule.require(shape.size() == 1,
               {"needs lengths of rank 1, not shape {}", shape});
  rule.addResult(Size(), op.getDtype());
  return success();
}

SmallVector<Value> LengthsRangeFillOp::decompose(Composer &c) {
  Value lengths = c.toInt64(getLengths());
  Value totals[] = {c.reduceAll(Combiner::Min, lengths),
                    c.reduceAll(Combiner::Max, lengths),
                    c.reduceAll(Combiner::Sum, lengths)};
  Size shortest = c.toSize(totals[0]);
  Size longest = c.toSize(totals[1]);
  Size total = c.toSize(totals[2]);

  Size numRows = c.getShape(lengths)[0];
  c.check(*this, c.lessEqual(0, shortest),
          {"has a negative length, {}", shortest});
  // This also keeps the sum from having wrapped.
  c.check(*this, c.lessEqual(longest, c.div(kMaxElements, c.max(numRows, 1))),
          {"has too great a length, {}", longest});

  Size width = c.max(longest, 0);
  Value rows = c.broadcast(c.iota(width), 1, {numRows, width});
  Value ends = c.create<ScanOp>(lengths, ArrayRef<int64_t>{0});
  return {c.create<JoinRowsOp>(c.cast(rows, getDtype()), ends,
                               c.materialize(total))};
}
