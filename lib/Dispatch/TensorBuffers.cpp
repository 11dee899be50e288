//===- TensorBuffers.cpp - The buffer that holds each tensor --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/TensorBuffers.h"

#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "Dispatch/TensorUses.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

MemRefType tazza::getBufferType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

void TensorBuffers::addConstant(arith::ConstantOp constant) {
  MemRefType type = getBufferType(constant);
  OpBuilder detached(b.getContext());
  auto global = memref::GlobalOp::create(
      detached, b.getLoc(), "constant", b.getStringAttr("private"), type,
      constant.getValue(), /*constant=*/true, /*alignment=*/nullptr);
  add(constant,
      memref::GetGlobalOp::create(b, type, symbols.insert(global).getValue()));
}

Shape TensorBuffers::getShape(Value tensor) const {
  while (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    tensor = fill.output();
  if (Value buffer = buffers.lookup(tensor))
    return getBufferShape(buffer);
  ValueRange sizes;
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    sizes = empty.getDynamicSizes();
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    sizes = slice.getSizes();
  if (auto reshape = tensor.getDefiningOp<tensor::ReshapeOp>())
    if (auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>())
      return llvm::to_vector_of<Size, 4>(list.getElements());
  return getMixedSizes(getBufferType(tensor).getShape(), sizes);
}

/// Offsets are operands, so that kernels which differ only in those can merge.
Value TensorBuffers::createWindow(Value buffer,
                                  OffsetSizeAndStrideOpInterface slice) {
  SmallVector<Value> offsets = SizeBuilder(b).materialize(
      getMixedSizes(slice.getStaticOffsets(), slice.getOffsets()));
  return memref::SubViewOp::create(
      b, buffer, llvm::to_vector_of<OpFoldResult>(offsets),
      slice.getMixedSizes(), slice.getMixedStrides());
}

void TensorBuffers::copy(Value tensor, Value buffer) {
  Operation *source = skipReshapes(tensor).getDefiningOp();
  if (isa_and_present<tensor::EmptyOp>(source) ||
      llvm::is_contained(getBufferShape(buffer), Size(0)))
    return;
  if (auto fill = dyn_cast_if_present<linalg::FillOp>(source))
    return createFillNest(b, fill.value(), buffer);
  bool isDense = getDenseBuffer(buffer) == buffer;
  if (auto list = dyn_cast_if_present<tensor::FromElementsOp>(source);
      list && isDense) {
    SizeBuilder math(b);
    Value flat = viewBuffer(b, buffer, Size(list.getNumOperands()));
    for (auto [position, element] : llvm::enumerate(list.getElements()))
      memref::StoreOp::create(b, element, flat,
                              math.materialize(static_cast<int64_t>(position)));
  } else if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(source);
             slice && isDense) {
    Value window = createWindow(get(slice.getSource()), slice);
    copyBuffer(b, window, viewBuffer(b, buffer, getShape(slice)));
  } else {
    copyBuffer(b, get(tensor), buffer);
  }
}

Value TensorBuffers::get(Value tensor) {
  if (Value buffer = buffers.lookup(tensor))
    return buffer;
  Value buffer =
      allocateBuffer(b, getShape(tensor), getElementTypeOrSelf(tensor));
  copy(tensor, buffer);
  // What a region makes is of no use outside it.
  if (tensor.getParentBlock() == b.getInsertionBlock())
    add(tensor, buffer);
  return buffer;
}

Value TensorBuffers::getInput(OpOperand &input) {
  Value tensor = input.get();
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  if (!tensor.getDefiningOp<tensor::EmptyOp>() ||
      !isa<linalg::LinalgOp>(input.getOwner()))
    return get(tensor);
  return createSizeLender(b, getShape(tensor), getElementTypeOrSelf(tensor));
}

void TensorBuffers::replaceByLoad(tensor::ExtractOp extract) {
  Value buffer = get(extract.getTensor());
  IRRewriter rewriter(extract);
  rewriter.replaceOpWithNewOp<memref::LoadOp>(extract, buffer,
                                              extract.getIndices());
}

void TensorBuffers::eraseOld(Block &body) {
  for (Operation *op : oldOps)
    op->dropAllReferences();
  for (Operation *op : oldOps)
    op->erase();
  walkHostBlocks(body, [](Block &block) {
    block.eraseArguments([](BlockArgument argument) {
      return isa<TensorType>(argument.getType());
    });
  });
}
