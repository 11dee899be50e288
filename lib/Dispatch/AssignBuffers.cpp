//===- AssignBuffers.cpp - Gives each tensor a buffer ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "Dispatch/Passes.h"
#include "Dispatch/RegularNests.h"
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
  void chooseDestinations(func::ReturnOp returnOp);
  LogicalResult convert(Operation *op);
  void convertNest(DestinationStyleOpInterface nest);
  Value convertOutput(DestinationStyleOpInterface nest, OpOperand &init);
  void convertConstant(arith::ConstantOp constant);
  void convertReturn(func::ReturnOp returnOp);
  void convertExtract(tensor::ExtractOp extract);
  Value getBuffer(Value tensor);
  Value getInput(OpOperand &input);
  Shape getShape(Value tensor);
  void copy(Value tensor, Value buffer);

  func::FuncOp function;
  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Value> buffers;
  /// The argument for each tensor that the function returns.
  SmallVector<Value> results;
  /// The results of nests that are written straight to such an argument.
  DenseMap<Value, Value> destinations;
  /// The outputs that nests update where they lie.
  DenseSet<OpOperand *> inPlace;
};
} // namespace

static Value skipViews(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<tensor::ReshapeOp>())
    tensor = reshape.getSource();
  return tensor;
}

/// Whether `init` is the last use of a temporary, and the nest's only one.
static bool diesAt(OpOperand &init) {
  Operation *nest = init.getOwner();
  SmallVector<Value> aliases{skipViews(init.get())};
  if (!isNest(aliases.front().getDefiningOp()))
    return false;
  while (!aliases.empty()) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      Operation *user =
          nest->getBlock()->findAncestorOpInBlock(*use.getOwner());
      if (isa<tensor::ReshapeOp>(user))
        aliases.push_back(user->getResult(0));
      else if (&use != &init && !isa<tensor::DimOp>(user) &&
               !user->isBeforeInBlock(nest))
        return false;
    }
  }
  return true;
}

void BufferAssignment::addArguments(func::ReturnOp returnOp) {
  Block &body = function.front();
  b.setInsertionPointToStart(&body);
  for (Value old : llvm::to_vector(body.getArguments())) {
    Value buffer = body.addArgument(getBufferType(old), old.getLoc());
    Shape shape = getBufferShape(buffer);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isKnown())
        size = Size(memref::DimOp::create(b, buffer, axis));
    buffers[old] = viewBuffer(b, buffer, shape);
  }
  for (Value tensor : returnOp.getOperands())
    results.push_back(body.addArgument(getBufferType(tensor), tensor.getLoc()));
}

/// A result is written only after the last check, and after the last read that
/// a size may come from. What is computed before that is copied.
void BufferAssignment::chooseDestinations(func::ReturnOp returnOp) {
  DenseSet<Operation *> lateNests;
  bool isLate = true;
  for (Operation &op : llvm::reverse(function.front())) {
    isLate &= !isa<CheckOp, tensor::ExtractOp>(op);
    if (!isNest(&op))
      continue;
    if (isLate)
      lateNests.insert(&op);
    for (OpOperand &init :
         cast<DestinationStyleOpInterface>(op).getDpsInitsMutable())
      if (diesAt(init))
        inPlace.insert(&init);
  }

  for (auto [tensor, result] : llvm::zip(returnOp.getOperands(), results)) {
    // A chain of updates starts in the result, if it starts late enough.
    Value version = skipViews(tensor);
    while (lateNests.contains(version.getDefiningOp()) &&
           destinations.try_emplace(version, result).second) {
      OpOperand *init =
          version.getDefiningOp<DestinationStyleOpInterface>().getTiedOpOperand(
              cast<OpResult>(version));
      version = skipViews(init->get());
      if (!lateNests.contains(version.getDefiningOp()))
        inPlace.erase(init);
      if (!inPlace.contains(init))
        break;
    }
  }
}

Shape BufferAssignment::getShape(Value tensor) {
  while (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    tensor = fill.output();
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return getMixedSizes(empty.getType().getShape(), empty.getDynamicSizes());
  return getBufferShape(buffers.lookup(tensor));
}

/// Gives `buffer` the contents of `tensor`, if it has any.
void BufferAssignment::copy(Value tensor, Value buffer) {
  if (tensor.getDefiningOp<tensor::EmptyOp>() ||
      llvm::is_contained(getBufferShape(buffer), Size(0)))
    return;
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    createFillNest(b, fill.value(), buffer);
  else
    linalg::makeMemRefCopyOp(b, b.getLoc(), buffers.lookup(tensor), buffer);
}

/// Empty and filled tensors take memory only once something reads them.
Value BufferAssignment::getBuffer(Value tensor) {
  if (!buffers.contains(tensor)) {
    Value buffer =
        allocateBuffer(b, getShape(tensor), getElementTypeOrSelf(tensor));
    copy(tensor, buffer);
    buffers[tensor] = buffer;
  }
  return buffers.lookup(tensor);
}

Value BufferAssignment::getInput(OpOperand &input) {
  Value tensor = input.get();
  if (!isTensor(tensor.getType()))
    return tensor;
  if (!tensor.getDefiningOp<tensor::EmptyOp>() ||
      !isa<linalg::LinalgOp>(input.getOwner()))
    return getBuffer(tensor);

  return createSizeLender(b, getShape(tensor), getElementTypeOrSelf(tensor));
}

void BufferAssignment::convertExtract(tensor::ExtractOp extract) {
  IRRewriter rewriter(extract);
  rewriter.replaceOpWithNewOp<memref::LoadOp>(
      extract, getBuffer(extract.getTensor()), extract.getIndices());
}

static bool hasWork(Operation *nest) {
  auto structured = dyn_cast<linalg::LinalgOp>(nest);
  if (auto contraction = dyn_cast<ContractKernelOp>(nest))
    return !llvm::is_contained(
        structured.getShape(structured.getDpsInitOperand(0)), 0);
  return !structured ||
         !llvm::is_contained(structured.getStaticLoopRanges(), 0);
}

Value BufferAssignment::convertOutput(DestinationStyleOpInterface nest,
                                      OpOperand &init) {
  if (inPlace.contains(&init))
    return buffers.lookup(init.get());
  Shape shape = getShape(init.get());
  Value destination = destinations.lookup(nest.getTiedOpResult(&init));
  Value buffer =
      destination ? viewBuffer(b, destination, shape)
                  : allocateBuffer(b, shape, getElementTypeOrSelf(init.get()));
  // A reduction starts from its fill without a pass of its own.
  auto fill = init.get().getDefiningOp<linalg::FillOp>();
  auto generic = dyn_cast<linalg::GenericOp>(*nest);
  if (fill && generic && hasWork(nest) && isRegular(nest) &&
      getCombiner(generic, init))
    linalg::FillOp::create(b, fill.value(), buffer);
  else
    copy(init.get(), buffer);
  return buffer;
}

void BufferAssignment::convertNest(DestinationStyleOpInterface nest) {
  nest->walk([&](tensor::ExtractOp extract) { convertExtract(extract); });
  SmallVector<Value> operands;
  for (OpOperand &operand : nest->getOpOperands()) {
    if (!nest.isDpsInit(&operand)) {
      operands.push_back(getInput(operand));
      continue;
    }
    operands.push_back(convertOutput(nest, operand));
    buffers[nest.getTiedOpResult(&operand)] = operands.back();
  }
  if (hasWork(nest))
    cloneWithoutRegions(b, nest, /*newResultTypes=*/{}, operands)
        ->getRegion(0)
        .takeBody(nest->getRegion(0));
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
  SmallVector<Size> sizes;
  for (auto [tensor, result] :
       llvm::zip_equal(returnOp.getOperands(), results)) {
    Shape shape = getShape(tensor);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (getBufferType(tensor).isDynamicDim(axis))
        sizes.push_back(size);
    if (destinations.lookup(skipViews(tensor)) != result)
      copy(tensor, viewBuffer(b, result, shape));
  }
  returnOp->setOperands(SizeBuilder(b).materialize(sizes));
}

LogicalResult BufferAssignment::convert(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  if (isNest(op)) {
    convertNest(cast<DestinationStyleOpInterface>(op));
  } else if (auto reshape = dyn_cast<tensor::ReshapeOp>(op)) {
    auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
    if (!list)
      return op->emitOpError("must list its sizes");
    Value source = getBuffer(reshape.getSource());
    buffers[reshape] =
        viewBuffer(b, source, llvm::to_vector_of<Size>(list.getElements()));
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Shape shape = getShape(dim.getSource());
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!axis || *axis < 0 || *axis >= std::ssize(shape))
      return op->emitOpError("needs a constant axis below its tensor's rank");
    dim.replaceAllUsesWith(SizeBuilder(b).materialize(shape[*axis]));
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

  if (failed(verifyTensorProgram(function)))
    return failure();
  unsigned numArguments = body.getNumArguments();
  auto returnOp = cast<func::ReturnOp>(body.getTerminator());
  addArguments(returnOp);
  chooseDestinations(returnOp);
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
  updateType(function);
  function.removeResAttrsAttr();
  return success();
}

namespace {
struct AssignBuffersPass final
    : tazza::impl::AssignBuffersPassBase<AssignBuffersPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() &&
          failed(BufferAssignment(function, symbols).run()))
        return signalPassFailure();
  }
};
} // namespace
