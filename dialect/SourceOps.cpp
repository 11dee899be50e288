//===- SourceOps.cpp - Constants, sizes and checks ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult ConstantOp::inferShapes(ShapeRule &rule, Adaptor op) {
  ElementsAttr value = op.getValue();
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
    return rule.fail({"needs a dense value"});
  if (!value.getShapedType().hasStaticShape())
    return rule.fail({"needs static sizes"});
  Shape shape(value.getShapedType().getShape());
  rule.requireValid(shape);
  rule.addResult(shape, value.getElementType());
  return success();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult IotaOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return rule.inferListed(
      op, IntegerType::get(op.getStaticSizesAttr().getContext(), 64));
}

LogicalResult FromSizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  rule.addResult({}, IntegerType::get(op.getSize().getContext(), 64));
  return success();
}

OpFoldResult FromSizeOp::fold(FoldAdaptor adaptor) {
  if (auto size = dyn_cast_if_present<IntegerAttr>(adaptor.getSize()))
    return DenseElementsAttr::get(getType(), size.getInt());
  return {};
}

OpFoldResult ToSizeOp::fold(FoldAdaptor adaptor) {
  if (auto data = dyn_cast_if_present<DenseElementsAttr>(adaptor.getInput()))
    return IntegerAttr::get(getType(), data.getSplatValue<int64_t>());
  if (auto source = getInput().getDefiningOp<FromSizeOp>())
    return source.getSize();
  return {};
}

LogicalResult CheckOp::verify() {
  size_t holes = getMessage().count("{}");
  if (holes != getValues().size())
    return emitOpError("has ") << getValues().size()
                               << " values for a message that shows " << holes;
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "may fail");
  rewriter.eraseOp(op);
  return success();
}
