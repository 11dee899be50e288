//===- HostPrograms.cpp - Makes tazza_code of host programs ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The plan holds a word for each field of what the shape function returns,
// apart from the sizes of updates. If that includes a buffer, which lasts only
// as long as the frame, a last word says whether the rest will run on that
// frame.

#include "Codegen/Host/HostPrograms.h"

#include "Codegen/Host/Polls.h"
#include "Support/ABI.h"
#include "Support/FunctionEdits.h"
#include "Support/HostFlow.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kWord = sizeof(int64_t);

namespace {
/// The parameters of a tazza_code.
enum Parameter : uint8_t { Frame, Arguments, Results, Plan };

class HostLowering {
public:
  HostLowering(func::FuncOp function, func::FuncOp shapes,
               ModuleLowering &module);

  FailureOr<FunctionEntry> run();

private:
  LogicalResult verify();
  LLVM::LLVMFuncOp defineCode(func::FuncOp part);
  LogicalResult lowerShapes();
  LogicalResult lowerRest();
  Value renewPlan(BodyLowering &code);

  func::FuncOp function, shapes;
  ModuleLowering &module;
  FunctionType signature;
  FunctionEntry entry{};
  LLVM::LLVMFuncOp shapesCode;
  /// The dynamic sizes of the results that a caller sees.
  int64_t numResultSizes = 0;
  /// Has a bit for each result of the shape function.
  llvm::BitVector isLeftOut;
  bool handsBuffersOver = false;
};
} // namespace

HostLowering::HostLowering(func::FuncOp function, func::FuncOp shapes,
                           ModuleLowering &module)
    : function(function), shapes(shapes), module(module),
      signature(getSignature(function)) {}

/// Whether buffers can stand for tensors of the dialect.
static bool areBuffersFor(ArrayRef<Type> buffers, ArrayRef<Type> tensors) {
  return llvm::equal(buffers, tensors, [](Type lhs, Type rhs) {
    auto buffer = dyn_cast<MemRefType>(lhs);
    auto tensor = dyn_cast<RankedTensorType>(rhs);
    return buffer && tensor && buffer.getLayout().isIdentity() &&
           buffer.getShape() == tensor.getShape() &&
           getABIDType(tensor.getElementType()) &&
           buffer.getElementType().isIntOrFloat() &&
           buffer.getElementTypeBitWidth() ==
               llvm::alignTo(tensor.getElementTypeBitWidth(), 8);
  });
}

LogicalResult HostLowering::verify() {
  SmallVector<Type> tensors(signature.getInputs());
  llvm::append_range(tensors, signature.getResults());
  ArrayRef<Type> parameters = function.getArgumentTypes();
  if (!function.getBody().hasOneBlock() ||
      !areBuffersFor(parameters.take_front(tensors.size()), tensors))
    return function.emitOpError(
               "needs one block, which takes a buffer for each tensor of its '")
           << kSignatureAttr << "'";

  if (failed(verifyUpdates(function, signature)))
    return failure();
  entry.outer = OuterType::of(function, signature);

  for (auto [number, type] : llvm::enumerate(signature.getResults()))
    isLeftOut.resize(isLeftOut.size() +
                         cast<ShapedType>(type).getNumDynamicDims(),
                     getUpdatedArgument(function, number).has_value());
  numResultSizes = isLeftOut.size() - isLeftOut.count();
  SmallVector<Type> planned(isLeftOut.size(),
                            IndexType::get(function.getContext()));
  llvm::append_range(planned, parameters.drop_front(tensors.size()));
  isLeftOut.resize(planned.size());
  if (function.getNumResults() > 0 || (!shapes && !planned.empty()))
    return function.emitOpError(
        "must first go through --tazza-split-shape-function");
  if (shapes && (!shapes.getBody().hasOneBlock() ||
                 shapes.getArgumentTypes() !=
                     parameters.take_front(signature.getNumInputs()) ||
                 shapes.getResultTypes() != ArrayRef(planned)))
    return shapes.emitOpError("must take the arguments of @")
           << function.getName() << ", and return (" << ArrayRef(planned)
           << ")";

  SmallVector<Type> fields;
  for (Type type : planned) {
    if (!CodeBuilder::isPassable(type))
      return function.emitOpError("cannot be handed a ") << type;
    CodeBuilder::appendFieldTypes(type, module.types, fields);
  }
  handsBuffersOver = llvm::any_of(planned, llvm::IsaPred<MemRefType>);
  entry.planSize = std::ssize(fields) - isLeftOut.count() + handsBuffersOver;
  return success();
}

LLVM::LLVMFuncOp HostLowering::defineCode(func::FuncOp part) {
  OpBuilder b(part.getContext());
  SmallVector<Type> parameters(Plan + 1, b.getType<LLVM::LLVMPointerType>());
  auto code = LLVM::LLVMFuncOp::create(
      b, part.getLoc(), getCodeSymbol(part.getName()),
      LLVM::LLVMFunctionType::get(b.getI32Type(), parameters),
      LLVM::Linkage::Internal);
  // Optimizing a chain of checks and calls takes quadratic time, for nothing.
  // Only scalar work in a loop gains.
  constexpr size_t kMaxOptimizedOps = 5000;
  SmallVector<Operation *> ops = listHostOps(part.front());
  bool isOptimized = ops.size() <= kMaxOptimizedOps &&
                     llvm::any_of(ops, llvm::IsaPred<LoopLikeOpInterface>);
  code.setOptimizeNone(!isOptimized);
  code.setNoInline(!isOptimized);
  module.symbols.insert(code, part->getIterator());
  return code;
}

/// Binds buffers to a list of tazza_tensors.
static void bindTensors(BodyLowering &code, ValueRange buffers,
                        Parameter list) {
  Value tensors = code.code.getArgument(list);
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    auto type = cast<MemRefType>(buffer.getType());
    size_t start = number * sizeof(tazza_tensor);
    SmallVector<size_t> offsets{start + offsetof(tazza_tensor, data)};
    for (int64_t axis : llvm::seq(type.getRank()))
      if (type.isDynamicDim(axis))
        offsets.push_back(start + offsetof(tazza_tensor, sizes) + axis * kWord);
    const size_t *next = offsets.begin();
    buffer.replaceAllUsesWith(code.unpack(type, [&](Type field) {
      Value loaded = code.load(field, tensors, *next++);
      code.invariants.insert(loaded.getDefiningOp());
      return loaded;
    }));
  }
}

static void returnOK(BodyLowering &code) {
  Operation *end = code.body.getTerminator();
  code.b.setInsertionPoint(end);
  LLVM::ReturnOp::create(code.b, code.integer(TAZZA_OK, 32));
  end->erase();
}

LogicalResult HostLowering::lowerShapes() {
  shapesCode = defineCode(shapes);
  entry.shapes = shapesCode.getNameAttr();
  BodyLowering code(shapes, shapesCode, module);
  code.isHost = true;
  ImplicitLocOpBuilder &b = code.b;
  Value plan = shapesCode.getArgument(Plan);
  if (handsBuffersOver) {
    Value isKept = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq,
                                        shapesCode.getArgument(Results),
                                        LLVM::ZeroOp::create(b, code.pointer));
    LLVM::StoreOp::create(b, LLVM::ZExtOp::create(b, b.getI64Type(), isKept),
                          code.getField(plan, (entry.planSize - 1) * kWord));
  }
  bindTensors(code, code.body.getArguments(), Arguments);

  // Each value is stored once it is known, so that few are live at a time.
  int64_t next = 0;
  for (auto [number, value] :
       llvm::enumerate(code.body.getTerminator()->getOperands())) {
    if (isLeftOut.test(number))
      continue;
    b.setInsertionPointAfterValue(value);
    SmallVector<Value> fields;
    code.pack(value, fields);
    for (Value field : fields)
      LLVM::StoreOp::create(b, field, code.getField(plan, next++ * kWord));
  }
  returnOK(code);
  return code.run();
}

/// Runs the shape function again if its buffers went with another frame.
/// Returns the plan to go by.
Value HostLowering::renewPlan(BodyLowering &code) {
  ImplicitLocOpBuilder &b = code.b;
  Value given = code.code.getArgument(Plan), ok = code.integer(TAZZA_OK, 32);
  Value fresh = LLVM::AllocaOp::create(b, code.pointer, b.getI64Type(),
                                       code.integer(entry.planSize));
  Value isKept = LLVM::TruncOp::create(
      b, b.getI1Type(),
      code.load(b.getI64Type(), given, (entry.planSize - 1) * kWord));
  auto branch = scf::IfOp::create(b, TypeRange{code.pointer, ok.getType()},
                                  isKept, /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, ValueRange{given, ok});
  b.setInsertionPointToStart(branch.elseBlock());
  auto call = LLVM::CallOp::create(
      b, shapesCode,
      ValueRange{code.frame, code.code.getArgument(Arguments),
                 LLVM::ZeroOp::create(b, code.pointer), fresh});
  scf::YieldOp::create(b, ValueRange{fresh, call.getResult()});
  b.setInsertionPointAfter(branch);
  code.requireOK(branch.getResult(1));

  // The same kernels give the same sizes, unless the data is another by now.
  Value plan = branch.getResult(0);
  for (int64_t number : llvm::seq(numResultSizes)) {
    Value isSame =
        LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq,
                             code.load(b.getI64Type(), plan, number * kWord),
                             code.load(b.getI64Type(), given, number * kWord));
    CheckOp::create(b, isSame, ErrorKind::Value,
                    "the arguments have changed since the results were sized",
                    ValueRange());
  }
  return plan;
}

/// All allocations precede the first op that writes a result.
static void pollAfterAllocations(BodyLowering &code, Operation *writer) {
  OpBuilder::InsertionGuard guard(code.b);
  for (Operation &op :
       llvm::make_range(code.body.begin(), writer->getIterator()))
    if (op.walk([](memref::AllocOp) {
            return WalkResult::interrupt();
          }).wasInterrupted())
      code.b.setInsertionPointAfter(&op);
  code.poll(code.integer(TAZZA_POLL_SCRATCH_TAKEN));
}

LogicalResult HostLowering::lowerRest() {
  BodyLowering code(function, defineCode(function), module);
  code.isHost = true;
  entry.run = code.code.getNameAttr();
  ArrayRef<BlockArgument> rest = code.body.getArguments();
  auto take = [&](size_t count) {
    return std::exchange(rest, rest.drop_front(count)).take_front(count);
  };
  ArrayRef<BlockArgument> arguments = take(signature.getNumInputs());
  SmallVector<Value> results, written;
  for (BlockArgument result : take(signature.getNumResults())) {
    std::optional<unsigned> updated =
        getUpdatedArgument(function, written.size());
    if (updated)
      result.replaceAllUsesWith(arguments[*updated]);
    else
      results.push_back(result);
    written.push_back(updated ? arguments[*updated] : result);
  }

  Operation *writer = findFirstWriter(code.body, written);
  pollAfterAllocations(code, writer);
  if (!module.device) {
    code.poll(code.integer(TAZZA_POLL_SCRATCH_FOLLOWS));
    OpBuilder::InsertionGuard guard(code.b);
    code.b.setInsertionPoint(writer);
    if (isa<func::CallOp>(writer))
      code.firstWriter = writer;
    else
      code.poll(code.integer(TAZZA_POLL_RESULTS_FOLLOW));
  }
  Value plan = handsBuffersOver ? renewPlan(code) : code.code.getArgument(Plan);
  bindTensors(code, arguments, Arguments);
  bindTensors(code, results, Results);
  int64_t next = numResultSizes;
  for (Value planned : rest)
    planned.replaceAllUsesWith(code.unpack(planned.getType(), [&](Type field) {
      Value loaded = code.load(field, plan, next++ * kWord);
      code.invariants.insert(loaded.getDefiningOp());
      return loaded;
    }));
  returnOK(code);
  return code.run();
}

FailureOr<FunctionEntry> HostLowering::run() {
  entry.name = function.getNameAttr();
  if (auto list =
          function->getAttrOfType<DenseI32ArrayAttr>(kHostArgumentsAttr))
    entry.hostArguments = list;
  if (failed(verify()) || (shapes && failed(lowerShapes())) ||
      failed(lowerRest()))
    return failure();
  return entry;
}

FailureOr<FunctionEntry> tazza::lowerHostProgram(func::FuncOp function,
                                                 ModuleLowering &module) {
  auto name = function->getAttrOfType<FlatSymbolRefAttr>(kShapeFunctionAttr);
  func::FuncOp shapes = findShapeFunction(function, module.symbols);
  if (name && (!shapes || shapes.front().empty() || getSignature(shapes)))
    return function.emitOpError("needs ")
           << name << " to be a shape function of its own";
  return HostLowering(function, shapes, module).run();
}
