//===- InlineScalars.cpp - Keeps scalars out of kernels -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A tensor of one element becomes a `tensor.from_elements` of a scalar, and
// what reads it takes the scalar. Memory is left to those that a kernel needs.

#include "Dispatch/Passes.h"
#include "Dispatch/RegularNests.h"
#include "Dispatch/TensorUses.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_INLINESCALARSPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool hasOneElement(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && tensor.getNumElements() == 1;
}

static SmallVector<Value> getOffsets(ImplicitLocOpBuilder &b,
                                     OffsetSizeAndStrideOpInterface slice) {
  return SizeBuilder(b).materialize(
      getMixedSizes(slice.getStaticOffsets(), slice.getOffsets()));
}

static Value getOnlyElement(ImplicitLocOpBuilder &b, Value tensor) {
  Value source = skipReshapes(tensor);
  if (auto list = source.getDefiningOp<tensor::FromElementsOp>())
    return list.getElements().front();
  if (auto fill = source.getDefiningOp<linalg::FillOp>())
    return fill.value();
  if (auto slice = source.getDefiningOp<tensor::ExtractSliceOp>())
    return tensor::ExtractOp::create(b, slice.getSource(),
                                     getOffsets(b, slice));
  return tensor::ExtractOp::create(
      b, tensor, SizeBuilder(b).materialize(Shape(getRank(tensor), 0)));
}

/// Turns a tensor of one element into a scalar, where it is defined.
static void unwrap(ImplicitLocOpBuilder &b, Value tensor) {
  Type type = tensor.getType();
  tensor.setType(getElementTypeOrSelf(type));
  b.setInsertionPointAfterValue(tensor);
  auto wrapped = tensor::FromElementsOp::create(b, type, tensor);
  tensor.replaceAllUsesExcept(wrapped, wrapped);
}

static void unwrapOperands(ImplicitLocOpBuilder &b, Operation *op) {
  b.setInsertionPoint(op);
  for (OpOperand &operand : op->getOpOperands())
    if (hasOneElement(operand.get().getType()))
      operand.set(getOnlyElement(b, operand.get()));
}

static void unwrapCarries(ImplicitLocOpBuilder &b, Operation *controlFlow) {
  unwrapOperands(b, controlFlow);
  SmallVector<Value> values(controlFlow->getResults());
  for (Region &region : controlFlow->getRegions())
    llvm::append_range(values, region.getArguments());
  for (Value value : values)
    if (hasOneElement(value.getType()))
      unwrap(b, value);
}

static void foldExtract(ImplicitLocOpBuilder &b, tensor::ExtractOp extract) {
  if (!hasOneElement(extract.getTensor().getType()) ||
      !skipReshapes(extract.getTensor())
           .getDefiningOp<tensor::FromElementsOp>())
    return;
  extract.replaceAllUsesWith(getOnlyElement(b, extract.getTensor()));
}

static void inlineNest(ImplicitLocOpBuilder &b, linalg::GenericOp nest) {
  IRMapping scalars;
  for (OpOperand &operand : nest->getOpOperands())
    if (nest.payloadUsesValueFromOperand(&operand))
      scalars.map(nest.getMatchingBlockArgument(&operand),
                  getOnlyElement(b, operand.get()));
  nest.walk([&](tensor::ExtractOp extract) { foldExtract(b, extract); });
  for (Operation &op : nest.getBody()->without_terminator()) {
    if (isa<linalg::IndexOp>(op))
      scalars.map(op.getResult(0), SizeBuilder(b).materialize(0));
    else
      b.clone(op, scalars);
  }
  for (auto [result, element] :
       llvm::zip_equal(nest.getResults(), nest.getBody()->back().getOperands()))
    result.replaceAllUsesWith(tensor::FromElementsOp::create(
        b, result.getType(), scalars.lookupOrDefault(element)));
}

static void inlineScalars(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (isLoopOrBranch(op))
    return unwrapCarries(b, op);
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return foldExtract(b, extract);
  // Straight-line code is not optimized, and gains nothing over a dispatch.
  if (!isLoopOrBranch(op->getParentOp()))
    return;
  if (op->hasTrait<OpTrait::IsTerminator>())
    return unwrapOperands(b, op);
  if (auto nest = dyn_cast<linalg::GenericOp>(op);
      nest && llvm::all_of(nest->getOperandTypes(), hasOneElement) &&
      isRegular(nest))
    return inlineNest(b, nest);
  if (auto insertion = dyn_cast<tensor::InsertSliceOp>(op);
      insertion && hasOneElement(insertion.getSourceType())) {
    Value element = getOnlyElement(b, insertion.getSource());
    insertion.replaceAllUsesWith(
        tensor::InsertOp::create(b, element, insertion.getDest(),
                                 getOffsets(b, insertion))
            .getResult());
  }
}

namespace {
struct InlineScalarsPass final
    : tazza::impl::InlineScalarsPassBase<InlineScalarsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal() ||
        llvm::none_of(llvm::make_pointer_range(function.front()),
                      isLoopOrBranch))
      return;
    if (failed(verifyTensorProgram(function)))
      return signalPassFailure();
    llvm::for_each(listHostOps(function.front()), inlineScalars);
    eraseDeadHostOps(function.front());
  }
};
} // namespace
