//===- AssignBuffers.cpp - Gives each kernel result a buffer --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "Dispatch/Passes.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_ASSIGNBUFFERSPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static MemRefType getBufferType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

static bool isTensor(Type type) { return isa<TensorType>(type); }

namespace {
class BufferAssignment {
public:
  BufferAssignment(func::FuncOp function, SymbolTable &symbols)
      : function(function), symbols(symbols),
        b(function.getLoc(), function.getContext()) {}

  LogicalResult run();

private:
  void addArguments(func::ReturnOp returnOp);
  LogicalResult convert(Operation *op);
  LogicalResult convertKernel(DestinationStyleOpInterface kernel);
  void convertConstant(arith::ConstantOp constant);
  void convertReturn(func::ReturnOp returnOp);
  void convertExtract(tensor::ExtractOp extract);
  Value getInput(Value tensor);

  func::FuncOp function;
  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Value> buffers;
  /// The argument for each tensor that the function returns.
  SmallVector<Value> results;
  /// The kernel results that are written straight to such an argument.
  DenseMap<Value, Value> destinations;
};
} // namespace

static Value skipViews(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<tensor::ReshapeOp>())
    tensor = reshape.getSource();
  return tensor;
}

static Shape getShapeOf(tensor::EmptyOp empty) {
  return getMixedSizes(empty.getType().getShape(), empty.getDynamicSizes());
}

void BufferAssignment::addArguments(func::ReturnOp returnOp) {
  Block &body = function.front();
  b.setInsertionPointToStart(&body);
  for (Value old : llvm::to_vector(body.getArguments())) {
    if (!isTensor(old.getType())) {
      old.replaceAllUsesWith(body.addArgument(old.getType(), old.getLoc()));
      continue;
    }
    Value buffer = body.addArgument(getBufferType(old), old.getLoc());
    Shape shape = getBufferShape(buffer);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isKnown())
        size = Size(memref::DimOp::create(b, buffer, axis));
    buffers[old] = viewBuffer(b, buffer, shape);
  }
  for (Value tensor : returnOp.getOperands()) {
    if (!isTensor(tensor.getType()))
      continue;
    results.push_back(body.addArgument(getBufferType(tensor), tensor.getLoc()));
    if (isNest(skipViews(tensor).getDefiningOp()))
      destinations.try_emplace(skipViews(tensor), results.back());
  }
}

Value BufferAssignment::getInput(Value tensor) {
  auto empty = tensor.getDefiningOp<tensor::EmptyOp>();
  if (!empty)
    return buffers.lookup_or(tensor, tensor);

  // It only lends its sizes to a kernel, so all of it is one element.
  Shape shape = getShapeOf(empty);
  Type element = getElementTypeOrSelf(tensor);
  SmallVector<int64_t> strides(shape.size(), 0);
  auto type =
      MemRefType::get(getStaticSizes(shape), element,
                      StridedLayoutAttr::get(b.getContext(), 0, strides));
  return memref::ReinterpretCastOp::create(
      b, type, memref::AllocaOp::create(b, MemRefType::get({}, element)),
      /*offsets=*/ValueRange(), getDynamicSizes(shape),
      /*strides=*/ValueRange(), ArrayRef<int64_t>{0}, type.getShape(), strides);
}

void BufferAssignment::convertExtract(tensor::ExtractOp extract) {
  IRRewriter rewriter(extract);
  rewriter.replaceOpWithNewOp<memref::LoadOp>(
      extract, buffers.lookup(extract.getTensor()), extract.getIndices());
}

LogicalResult
BufferAssignment::convertKernel(DestinationStyleOpInterface kernel) {
  auto structured = dyn_cast<linalg::LinalgOp>(*kernel);
  bool hasWork =
      !structured || !llvm::is_contained(structured.getStaticLoopRanges(), 0);
  SmallVector<Value> operands;
  for (Value input : kernel.getDpsInputs())
    operands.push_back(getInput(input));
  for (auto [init, result] :
       llvm::zip_equal(kernel.getDpsInits(), kernel->getResults())) {
    auto fill = init.getDefiningOp<linalg::FillOp>();
    auto empty = (fill ? fill.output() : init).getDefiningOp<tensor::EmptyOp>();
    if (!empty)
      return kernel.emitOpError("must write to fresh tensors");
    Shape shape = getShapeOf(empty);
    Value destination = destinations.lookup(result);
    Value buffer = destination
                       ? viewBuffer(b, destination, shape)
                       : allocateBuffer(b, shape, getElementTypeOrSelf(result));
    if (fill && hasWork)
      linalg::FillOp::create(b, fill.value(), buffer);
    else if (fill && !llvm::is_contained(shape, Size(0))) // It has no terms.
      createFillNest(b, fill.value(), buffer);
    operands.push_back(buffers[result] = buffer);
  }
  if (!hasWork)
    return success();

  Operation *converted =
      cloneWithoutRegions(b, kernel, /*newResultTypes=*/{}, operands);
  converted->getRegion(0).takeBody(kernel->getRegion(0));
  converted->walk([&](tensor::ExtractOp extract) { convertExtract(extract); });
  return success();
}

void BufferAssignment::convertConstant(arith::ConstantOp constant) {
  MemRefType type = getBufferType(constant);
  OpBuilder detached(b.getContext());
  auto global = memref::GlobalOp::create(
      detached, b.getLoc(), "constant", b.getStringAttr("private"), type,
      constant.getValue(), /*constant=*/true, /*alignment=*/nullptr);
  buffers[constant] =
      memref::GetGlobalOp::create(b, type, symbols.insert(global).getValue());
}

void BufferAssignment::convertReturn(func::ReturnOp returnOp) {
  if (results.empty())
    return;
  // Arguments, constants and repeated results are the only copies.
  for (auto [tensor, result] :
       llvm::zip_equal(returnOp.getOperands(), results)) {
    if (destinations.lookup(skipViews(tensor)) == result)
      continue;
    Value source = buffers.lookup(tensor);
    if (llvm::is_contained(getBufferType(tensor).getShape(), 0))
      continue;
    linalg::makeMemRefCopyOp(b, b.getLoc(), source,
                             viewBuffer(b, result, getBufferShape(source)));
  }
  returnOp->setOperands({});
}

LogicalResult BufferAssignment::convert(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  if (isNest(op))
    return convertKernel(cast<DestinationStyleOpInterface>(op));

  if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
    if (!list)
      return op->emitOpError("must list its sizes");
    buffers[reshape] = viewBuffer(b, buffers.lookup(reshape.getSource()),
                                  llvm::to_vector_of<Size>(list.getElements()));
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Shape shape = getBufferShape(buffers.lookup(dim.getSource()));
    dim.replaceAllUsesWith(
        SizeBuilder(b).materialize(shape[*dim.getConstantIndex()]));
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    convertExtract(extract);
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    convertConstant(constant);
  } else if (auto returnOp = dyn_cast<func::ReturnOp>(op)) {
    convertReturn(returnOp);
  } else if (!isa<tensor::EmptyOp, tensor::FromElementsOp, linalg::FillOp>(
                 op)) {
    return op->emitOpError("is not something that --tazza-to-linalg makes");
  }
  return success();
}

LogicalResult BufferAssignment::run() {
  Block &body = function.front();
  auto isOnTensors = [](Operation *op) {
    return llvm::any_of(op->getOperandTypes(), isTensor) ||
           llvm::any_of(op->getResultTypes(), isTensor);
  };
  SmallVector<Operation *> ops =
      llvm::filter_to_vector(llvm::make_pointer_range(body), isOnTensors);
  if (ops.empty() && llvm::none_of(body.getArgumentTypes(), isTensor))
    return success();

  unsigned numArguments = body.getNumArguments();
  auto returnOp = cast<func::ReturnOp>(body.getTerminator());
  addArguments(returnOp);
  SmallVector<Operation *> replaced;
  for (Operation *op : ops) {
    if (!isa<tensor::ExtractOp, func::ReturnOp>(op))
      replaced.push_back(op);
    if (failed(convert(op)))
      return failure();
  }
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  body.eraseArguments(0, numArguments);
  function.setType(
      b.getFunctionType(body.getArgumentTypes(), returnOp.getOperandTypes()));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  return success();
}

namespace {
struct AssignBuffersPass final
    : tazza::impl::AssignBuffersPassBase<AssignBuffersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kFusedAttr) &&
          failed(BufferAssignment(function, symbols).run()))
        return signalPassFailure();
  }
};
} // namespace
