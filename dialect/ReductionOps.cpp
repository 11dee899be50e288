//===- ReductionOps.cpp - Reductions and scans ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Folding.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult ReduceOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape input = rule.getShape(op.getInput());
  Type dtype = getDType(op.getInput());
  if (failed(rule.inferReduced(op.getInput(), op.getAxes(), dtype)))
    return failure();
  Combiner combiner = op.getCombiner();
  StringRef name = stringifyCombiner(combiner);
  rule.require(
      !dtype.isInteger(1) || combiner == Combiner::Max ||
          combiner == Combiner::Min,
      Message("cannot take the {} of bools", name).as(ErrorKind::Type));
  if (op.getNonempty())
    for (int64_t axis : op.getAxes())
      rule.require(rule.less(0, input[axis]),
                   {"cannot take the {} along axis {} of shape {}: it is empty",
                    name, axis, input});
  return success();
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getAxes().empty() ? foldTo(*this, getInput()) : nullptr;
}

LogicalResult ScanOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(rule.requireAxes(op.getAxes(), getRank(op.getInput()))))
    return failure();
  if (op.getCombiner() != Combiner::Sum && op.getAxes().size() > 1)
    return rule.fail({"takes a running {} along one axis, not {}",
                      stringifyCombiner(op.getCombiner()),
                      Size(std::ssize(op.getAxes()))});
  return rule.inferPointwise(op.getInput());
}

OpFoldResult ScanOp::fold(FoldAdaptor) {
  return getAxes().empty() ? foldTo(*this, getInput()) : nullptr;
}

/// Scans along different axes take one pass.
LogicalResult ScanOp::canonicalize(ScanOp op, PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<ScanOp>();
  if (!inner || !inner->hasOneUse() || inner.getReverse() != op.getReverse() ||
      inner.getCombiner() != Combiner::Sum || op.getCombiner() != Combiner::Sum)
    return rewriter.notifyMatchFailure(op, "does not continue another scan");
  SmallVector<int64_t> axes(op.getAxes());
  llvm::append_range(axes, inner.getAxes());
  llvm::sort(axes);
  if (llvm::adjacent_find(axes) != axes.end())
    return rewriter.notifyMatchFailure(op, "scans an axis twice");
  rewriter.replaceOpWithNewOp<ScanOp>(op, op.getType(), inner.getInput(), axes,
                                      op.getReverse());
  return success();
}
