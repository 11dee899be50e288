//===- LowerToABI.cpp - Gives functions the C ABI -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/ModuleTable.h"
#include "Codegen/Host/Passes.h"
#include "Codegen/Host/Polls.h"
#include "Codegen/Host/Sinking.h"
#include "Dispatch/Buffers.h"
#include "Support/ABI.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_LOWERTOABIPASS
#include "Codegen/Host/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

// Fields are found by their offsets here, which hold for every 64-bit target.
static_assert(sizeof(void *) == sizeof(int64_t));

namespace {
/// Turns one function on buffers into a tazza_code.
class FunctionLowering {
public:
  FunctionLowering(func::FuncOp function, SymbolTable &symbols,
                   const LLVMTypeConverter &types, DeviceCode *device)
      : function(function), symbols(symbols), types(types), device(device),
        b(function.getLoc(), function.getContext()),
        pointer(LLVM::LLVMPointerType::get(function.getContext())) {}

  /// Returns the name of the code.
  StringAttr run(FunctionType signature);

private:
  LLVM::LLVMFuncOp defineFunction(const Twine &name, Type result,
                                  ArrayRef<Type> parameters);
  void bindArguments(Block &body, FunctionType signature);
  void lowerAlloc(memref::AllocOp alloc);
  void lowerCheck(CheckOp check);
  void lowerTasks(scf::ForallOp forall);
  LLVM::LLVMFuncOp definePoll();
  void addPolls(Block &body, FunctionType signature);
  void lowerNumThreads(NumThreadsOp op);
  void lowerLaunch(gpu::LaunchFuncOp launch);
  void lowerRead(gpu::MemcpyOp copy);
  void lowerDeviceConstant(memref::GetGlobalOp constant);
  void storePlan(func::ReturnOp returnOp);

  /// Splits the block, and leaves the builder where `ok` is false.
  void branchUnless(Value ok);
  void returnIfFailed(Value status);
  Value integer(int64_t value, unsigned width = 64) {
    return LLVM::ConstantOp::create(b, b.getIntegerType(width), value);
  }
  Value getField(Value base, int64_t offset);
  Value load(Type type, Value base, int64_t offset) {
    return LLVM::LoadOp::create(b, type, getField(base, offset));
  }
  Value callFrame(size_t service, Type result, ValueRange serviceArguments);
  Value toLLVM(Value value);
  Value fromLLVM(Value value, Type type);
  Value wrapMemory(Value address, Type element, ArrayRef<Size> shape);
  Value getAddress(Value buffer) {
    return MemRefDescriptor(toLLVM(buffer)).alignedPtr(b, b.getLoc());
  }
  Value spill(ValueRange values);
  void pack(Value value, SmallVectorImpl<Value> &fields);
  Value unpack(Type type, function_ref<Value(Type)> takeField);

  func::FuncOp function;
  SymbolTable &symbols;
  const LLVMTypeConverter &types;
  /// Null for a CPU.
  DeviceCode *device;
  ImplicitLocOpBuilder b;
  Type pointer;
  LLVM::LLVMFuncOp code;
  Value frame, arguments, results, plan;
  /// One place on the stack serves all closures and messages in turn.
  LLVM::AllocaOp spillArea;
  int64_t numSpillWords = 0;
};
} // namespace

Value FunctionLowering::getField(Value base, int64_t offset) {
  return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base, integer(offset));
}

Value FunctionLowering::toLLVM(Value value) {
  return fromLLVM(value, types.convertType(value.getType()));
}

Value FunctionLowering::fromLLVM(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

Value FunctionLowering::wrapMemory(Value address, Type element,
                                   ArrayRef<Size> shape) {
  auto type = MemRefType::get({}, element);
  Value descriptor =
      MemRefDescriptor::fromStaticShape(b, b.getLoc(), types, type, address);
  return viewBuffer(b, fromLLVM(descriptor, type), shape);
}

Value FunctionLowering::callFrame(size_t service, Type result,
                                  ValueRange serviceArguments) {
  SmallVector<Value> operands{load(pointer, frame, service), frame};
  llvm::append_range(operands, serviceArguments);
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : LLVM::LLVMVoidType::get(b.getContext()),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  return LLVM::CallOp::create(b, type, operands).getResult();
}

/// The bytes that a value takes when spilled: whole words.
static int64_t getSpillSize(Type type) {
  return llvm::alignTo(DataLayout().getTypeSize(type), sizeof(int64_t));
}

Value FunctionLowering::spill(ValueRange values) {
  int64_t offset = 0;
  for (Value value : values) {
    Value converted = toLLVM(value);
    LLVM::StoreOp::create(b, converted, getField(spillArea, offset),
                          /*alignment=*/1);
    offset += getSpillSize(converted.getType());
  }
  numSpillWords = std::max<int64_t>(numSpillWords, offset / sizeof(int64_t));
  return spillArea;
}

/// Of a buffer, a closure holds only what the type leaves open. LLVM's time for
/// a run of stores grows with the cube of its length.
void FunctionLowering::pack(Value value, SmallVectorImpl<Value> &fields) {
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type)
    return fields.push_back(value);
  MemRefDescriptor buffer(toLLVM(value));
  auto [strides, offset] = type.getStridesAndOffset();
  fields.push_back(buffer.alignedPtr(b, b.getLoc()));
  if (ShapedType::isDynamic(offset))
    fields.push_back(buffer.offset(b, b.getLoc()));
  for (auto [axis, stride] : llvm::enumerate(strides)) {
    if (type.isDynamicDim(axis))
      fields.push_back(buffer.size(b, b.getLoc(), axis));
    if (ShapedType::isDynamic(stride))
      fields.push_back(buffer.stride(b, b.getLoc(), axis));
  }
}

Value FunctionLowering::unpack(Type type, function_ref<Value(Type)> takeField) {
  Type converted = types.convertType(type);
  auto bufferType = dyn_cast<MemRefType>(type);
  if (!bufferType)
    return fromLLVM(takeField(converted), type);
  auto takeUnlessKnown = [&](int64_t number) {
    return ShapedType::isDynamic(number) ? takeField(b.getI64Type())
                                         : integer(number);
  };
  Location location = b.getLoc();
  auto buffer = MemRefDescriptor::poison(b, location, converted);
  auto [strides, offset] = bufferType.getStridesAndOffset();
  buffer.setAlignedPtr(b, location, takeField(pointer));
  buffer.setOffset(b, location, takeUnlessKnown(offset));
  for (auto [axis, size] : llvm::enumerate(bufferType.getShape())) {
    buffer.setSize(b, location, axis, takeUnlessKnown(size));
    buffer.setStride(b, location, axis, takeUnlessKnown(strides[axis]));
  }
  return fromLLVM(buffer, type);
}

LLVM::LLVMFuncOp FunctionLowering::defineFunction(const Twine &name,
                                                  Type result,
                                                  ArrayRef<Type> parameters) {
  OpBuilder detached(b.getContext());
  auto defined = LLVM::LLVMFuncOp::create(
      detached, b.getLoc(), name.str(),
      LLVM::LLVMFunctionType::get(result, parameters), LLVM::Linkage::Internal);
  defined.addEntryBlock(detached);
  symbols.insert(defined, function->getIterator());
  return defined;
}

void FunctionLowering::bindArguments(Block &body, FunctionType signature) {
  // The sizes that a shape function hands over follow those of the results.
  int64_t nextInPlan = 0;
  for (Type type : signature.getResults())
    nextInPlan += cast<ShapedType>(type).getNumDynamicDims();

  int64_t nextTensor = 0;
  auto loadSize = [&](Value base, int64_t offset) {
    return arith::IndexCastOp::create(b, b.getIndexType(),
                                      load(b.getI64Type(), base, offset));
  };
  for (Value argument : body.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type) {
      argument.replaceAllUsesWith(
          loadSize(plan, nextInPlan++ * sizeof(int64_t)));
      continue;
    }
    int64_t number = nextTensor++;
    bool isResult = number >= signature.getNumInputs();
    number -= isResult ? signature.getNumInputs() : 0;
    Value tensor =
        getField(isResult ? results : arguments, number * sizeof(tazza_tensor));
    Shape shape = getBufferShape(argument);
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isKnown())
        size = Size(loadSize(tensor, offsetof(tazza_tensor, sizes) +
                                         axis * sizeof(int64_t)));
    Value data = load(pointer, tensor, offsetof(tazza_tensor, data));
    argument.replaceAllUsesWith(wrapMemory(data, type.getElementType(), shape));
  }
}

void FunctionLowering::branchUnless(Value ok) {
  Block *before = b.getInsertionBlock();
  Block *after = before->splitBlock(b.getInsertionPoint());
  Block *failure = b.createBlock(after);
  b.setInsertionPointToEnd(before);
  cf::CondBranchOp::create(b, ok, after, failure);
  b.setInsertionPointToEnd(failure);
}

void FunctionLowering::lowerAlloc(memref::AllocOp alloc) {
  Shape shape = getBufferShape(alloc);
  Type element = alloc.getType().getElementType();
  SizeBuilder math(b);
  Size bytes = math.mul(math.product(shape), getElementBytes(alloc));
  Value memory = callFrame(offsetof(tazza_frame, allocate), pointer,
                           toLLVM(math.materialize(bytes)));
  alloc.replaceAllUsesWith(wrapMemory(memory, element, shape));
  branchUnless(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, memory,
                                    LLVM::ZeroOp::create(b, pointer)));
  LLVM::ReturnOp::create(b, integer(TAZZA_ERROR_MEMORY, 32));
}

void FunctionLowering::lowerCheck(CheckOp check) {
  branchUnless(check.getCondition());
  // Braces in a file's name must not pass for a hole in the message.
  std::string place = formatLocation(check.getLoc());
  std::string text =
      llvm::join(llvm::split(place, "{}"), "{ }") + check.getMessage().str();
  callFrame(offsetof(tazza_frame, fail), Type(),
            {createString(b, symbols, text), spill(check.getValues()),
             integer(check.getValues().size())});
  LLVM::ReturnOp::create(b, integer(getStatus(check.getKind()), 32));
}

void FunctionLowering::lowerTasks(scf::ForallOp forall) {
  LLVM::LLVMFuncOp task = defineFunction(
      code.getName() + ".task", LLVM::LLVMVoidType::get(b.getContext()),
      {pointer, b.getI64Type()});
  SetVector<Value> outer;
  getUsedValuesDefinedAbove(forall.getRegion(), outer);
  auto isConstant = [](Value value) {
    return matchPattern(value, m_Constant());
  };

  SmallVector<Value> fields;
  for (Value value : llvm::make_filter_range(outer, std::not_fn(isConstant)))
    pack(value, fields);
  Value closure = spill(fields);
  Value address = LLVM::AddressOfOp::create(b, task);
  Value count = getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                forall.getMixedUpperBound()[0]);
  if (Size(count).is(1))
    LLVM::CallOp::create(b, task, ValueRange{closure, integer(0)});
  else
    callFrame(offsetof(tazza_frame, parallel_for), Type(),
              {address, closure, toLLVM(count)});

  Block &entry = task.front();
  b.setInsertionPointToStart(&entry);
  int64_t offset = 0;
  auto takeField = [&](Type type) -> Value {
    Value field = getField(entry.getArgument(0), offset);
    offset += getSpillSize(type);
    return LLVM::LoadOp::create(b, type, field, /*alignment=*/1);
  };
  IRMapping inner;
  for (Value value : outer)
    inner.map(value, isConstant(value)
                         ? b.clone(*value.getDefiningOp())->getResult(0)
                         : unpack(value.getType(), takeField));
  visitUsedValuesDefinedAbove(
      forall.getRegion(), forall.getRegion(),
      [&](OpOperand *use) { use->set(inner.lookup(use->get())); });
  forall.getInductionVar(0).replaceAllUsesWith(
      fromLLVM(entry.getArgument(1), b.getIndexType()));
  forall.getTerminator().erase();
  entry.getOperations().splice(entry.end(), forall.getBody()->getOperations());
  b.setInsertionPointToEnd(&entry);
  LLVM::ReturnOp::create(b, ValueRange());
}

/// Its convention leaves the loops around a poll all their registers.
LLVM::LLVMFuncOp FunctionLowering::definePoll() {
  LLVM::LLVMFuncOp poll = defineFunction(
      code.getName() + ".poll", LLVM::LLVMVoidType::get(b.getContext()),
      {pointer, b.getI64Type()});
  poll.setCConv(LLVM::CConv::PreserveMost);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&poll.front());
  llvm::SaveAndRestore<Value> ownFrame(frame, poll.getArgument(0));
  callFrame(offsetof(tazza_frame, parallel_for), Type(),
            {LLVM::ZeroOp::create(b, pointer),
             LLVM::IntToPtrOp::create(b, pointer, poll.getArgument(1)),
             integer(0)});
  LLVM::ReturnOp::create(b, ValueRange());
  return poll;
}

void FunctionLowering::addPolls(Block &body, FunctionType signature) {
  LLVM::LLVMFuncOp poll;
  auto buildPoll = [&](tazza_poll kind) {
    if (!poll)
      poll = definePoll();
    LLVM::CallOp::create(b, poll, ValueRange{frame, integer(kind)})
        .setCConv(poll.getCConv());
  };
  auto buffers = llvm::filter_to_vector(body.getArguments(), [](Value value) {
    return isa<MemRefType>(value.getType());
  });
  // A shape function has no buffers for results.
  if (buffers.size() > signature.getNumInputs())
    announceWrites(b, body,
                   ArrayRef(buffers).drop_front(signature.getNumInputs()),
                   buildPoll);
  insertPolls(b, body, buildPoll);
}

void FunctionLowering::lowerNumThreads(NumThreadsOp op) {
  Value count =
      callFrame(offsetof(tazza_frame, count_threads), b.getI64Type(), {});
  op.replaceAllUsesWith(fromLLVM(count, op.getType()));
}

void FunctionLowering::returnIfFailed(Value status) {
  branchUnless(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status,
                                    integer(TAZZA_OK, 32)));
  LLVM::ReturnOp::create(b, status);
}

void FunctionLowering::lowerLaunch(gpu::LaunchFuncOp launch) {
  SmallVector<Value> parameters = launch.getKernelOperands();
  for (Value &parameter : parameters)
    if (isa<MemRefType>(parameter.getType()))
      parameter = getAddress(parameter);
  int64_t kernel =
      device->addKernel(launch.getKernelModuleName(), launch.getKernelName());
  returnIfFailed(callFrame(offsetof(tazza_frame, launch), b.getI32Type(),
                           {integer(kernel), toLLVM(launch.getGridSizeX()),
                            toLLVM(launch.getBlockSizeX()), spill(parameters),
                            integer(parameters.size())}));
}

void FunctionLowering::lowerRead(gpu::MemcpyOp copy) {
  SizeBuilder math(b);
  Size bytes = math.mul(math.product(getBufferShape(copy.getDst())),
                        getElementBytes(copy.getDst()));
  returnIfFailed(
      callFrame(offsetof(tazza_frame, read), b.getI32Type(),
                {getAddress(copy.getDst()), getAddress(copy.getSrc()),
                 toLLVM(math.materialize(bytes))}));
}

void FunctionLowering::lowerDeviceConstant(memref::GetGlobalOp constant) {
  auto global = symbols.lookup<memref::GlobalOp>(constant.getName());
  Value address =
      getField(load(pointer, frame, offsetof(tazza_frame, constants)),
               device->addConstant(global));
  constant.replaceAllUsesWith(wrapMemory(
      address, constant.getType().getElementType(), getBufferShape(constant)));
  symbols.erase(global);
}

/// Each size is stored once it is known, so that few are live at a time.
void FunctionLowering::storePlan(func::ReturnOp returnOp) {
  OpBuilder::InsertionGuard guard(b);
  for (auto [position, size] : llvm::enumerate(returnOp.getOperands())) {
    b.setInsertionPointAfterValue(size);
    LLVM::StoreOp::create(b, toLLVM(size),
                          getField(plan, position * sizeof(int64_t)));
  }
  returnOp->setOperands({});
}

StringAttr FunctionLowering::run(FunctionType signature) {
  // The prefix keeps users' names from those that mean something to LLVM.
  code = defineFunction("tazza." + function.getName(), b.getI32Type(),
                        {pointer, pointer, pointer, pointer});
  Block &entry = code.front();
  frame = entry.getArgument(0);
  arguments = entry.getArgument(1);
  results = entry.getArgument(2);
  plan = entry.getArgument(3);

  b.setInsertionPointToStart(&entry);
  spillArea = LLVM::AllocaOp::create(b, pointer, b.getI64Type(), integer(0));
  Block &body = function.front();
  if (!device)
    addPolls(body, signature);
  storePlan(cast<func::ReturnOp>(body.getTerminator()));
  b.setInsertionPointToStart(&body);
  bindArguments(body, signature);
  // What binds the arguments loads from tables that never change.
  Operation *firstOwn = &*b.getInsertionPoint();
  bool isBinding = true;
  sinkToFirstUses(body, [&](Operation *op) {
    isBinding &= op != firstOwn;
    return isBinding || (op->getNumResults() > 0 && op->getNumRegions() == 0 &&
                         isMemoryEffectFree(op));
  });
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  entry.getOperations().splice(entry.end(), body.getOperations());

  // From the end, each split moves only the ops up to the last one.
  for (Operation *op : llvm::reverse(ops)) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      lowerAlloc(alloc);
    else if (auto check = dyn_cast<CheckOp>(op))
      lowerCheck(check);
    else if (auto forall = dyn_cast<scf::ForallOp>(op))
      lowerTasks(forall);
    else if (auto count = dyn_cast<NumThreadsOp>(op))
      lowerNumThreads(count);
    else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      lowerLaunch(launch);
    else if (auto copy = dyn_cast<gpu::MemcpyOp>(op))
      lowerRead(copy);
    else if (device && isa<memref::GetGlobalOp>(op))
      lowerDeviceConstant(cast<memref::GetGlobalOp>(op));
    else if (isa<func::ReturnOp>(op))
      LLVM::ReturnOp::create(b, integer(TAZZA_OK, 32));
    else
      continue;
    op->erase();
  }
  b.setInsertionPoint(spillArea);
  spillArea.getArraySizeMutable().assign(integer(numSpillWords));
  return code.getNameAttr();
}

namespace {
struct LowerToABIPass final : tazza::impl::LowerToABIPassBase<LowerToABIPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    LLVMTypeConverter types(&getContext());
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    std::unique_ptr<DeviceCode> device;
    if (auto target =
            module->getAttrOfType<NVVM::NVVMTargetAttr>(kDeviceAttr)) {
      const Chip *chip = Chip::lookUp(target.getChip());
      if (!chip) {
        module.emitError("unknown chip '") << target.getChip() << "'";
        return signalPassFailure();
      }
      device = std::make_unique<DeviceCode>(*chip);
    }

    SmallVector<FunctionEntry> entries;
    for (func::FuncOp function : functions) {
      auto type = function->getAttrOfType<TypeAttr>(kSignatureAttr);
      if (!type)
        continue;
      auto signature = cast<FunctionType>(type.getValue());
      FunctionEntry entry{function.getNameAttr(), signature, 0, {}, {}, {}};
      if (auto list =
              function->getAttrOfType<DenseI32ArrayAttr>(kHostArgumentsAttr))
        entry.hostArguments = list;
      if (auto name =
              function->getAttrOfType<FlatSymbolRefAttr>(kShapeFunctionAttr)) {
        auto shapes = symbols.lookup<func::FuncOp>(name.getAttr());
        entry.planSize = shapes.getNumResults();
        entry.shapes = FunctionLowering(shapes, symbols, types, device.get())
                           .run(signature);
      }
      entry.run = FunctionLowering(function, symbols, types, device.get())
                      .run(signature);
      entries.push_back(entry);
    }
    for (func::FuncOp function : functions)
      symbols.erase(function);
    defineModuleTable(symbols, entries, device.get());
  }
};
} // namespace
