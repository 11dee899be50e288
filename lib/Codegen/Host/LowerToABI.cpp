//===- LowerToABI.cpp - Gives functions the C ABI -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/HostPrograms.h"
#include "Codegen/Host/Passes.h"
#include "Codegen/Host/Polls.h"
#include "Dispatch/Nests.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_LOWERTOABIPASS
#include "Codegen/Host/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// A public kernel is named for its contents, so all copies of it are one.
static LLVM::Linkage getLinkage(func::FuncOp function) {
  if (function.isExternal())
    return LLVM::Linkage::External;
  return function.isPublic() ? LLVM::Linkage::WeakODR : LLVM::Linkage::Internal;
}

template <typename OpTy>
static LogicalResult define(OpTy symbol, func::FuncOp owner,
                            SymbolTable &symbols) {
  if (symbol.getLinkage() != LLVM::Linkage::Internal)
    symbol.setVisibility_(LLVM::Visibility::Hidden);
  StringAttr name = symbol.getSymNameAttr();
  if (symbols.insert(symbol, owner->getIterator()) != name &&
      (symbol.getLinkage() != LLVM::Linkage::Internal ||
       isa<LLVM::GlobalOp>(*symbol)))
    return owner.emitOpError("needs the name ") << name << ", which is taken";
  return success();
}

/// Gives each of a kernel's launches its strings, and its place in the table.
static LogicalResult addLaunches(func::FuncOp function,
                                 ModuleLowering &module) {
  SymbolTable &symbols = module.symbols;
  OpBuilder b(function.getContext());
  for (auto [number, launch] :
       llvm::enumerate(function.getOps<gpu::LaunchFuncOp>())) {
    Operation *container = symbols.lookup(launch.getKernelModuleName());
    if (!isa_and_present<gpu::GPUModuleOp>(container))
      return launch.emitOpError("needs a 'gpu.module' of its own");
    std::string name = getLaunchName(function.getName(), number);
    symbols.remove(container);
    SymbolTable::setSymbolName(container, name);
    symbols.insert(container);
    for (const auto &[symbol, text] :
         {std::pair(getPTXSymbol(name), std::string()),
          std::pair(getEntrySymbol(name), launch.getKernelName().str())}) {
      StringAttr bytes = b.getStringAttr(text + '\0');
      if (failed(define(
              LLVM::GlobalOp::create(
                  b, launch.getLoc(),
                  LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
                  /*isConstant=*/true, getLinkage(function), symbol, bytes),
              function, symbols)))
        return failure();
    }
  }
  for (int64_t number = 0;; ++number) {
    std::string name = getLaunchName(function.getName(), number);
    if (!symbols.lookup(getPTXSymbol(name)))
      return success();
    module.device->launches.push_back(name);
  }
}

static LogicalResult declareCallee(func::FuncOp function,
                                   ModuleLowering &module) {
  if (function.getNumResults() > 1 ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<IndexType>) ||
      !llvm::all_of(function.getArgumentTypes(), CodeBuilder::isPassable) ||
      !(function.isExternal() || function.getBody().hasOneBlock()))
    return function.emitOpError("is neither a host program nor a kernel: it "
                                "must go through --tazza-to-dispatches");
  OpBuilder b(function.getContext());
  SmallVector<Type> parameters{b.getType<LLVM::LLVMPointerType>(),
                               b.getI64Type()};
  for (Type type : function.getArgumentTypes())
    CodeBuilder::appendFieldTypes(type, module.types, parameters);
  Type result = b.getType<LLVM::LLVMVoidType>();
  if (function.getNumResults() > 0)
    result = b.getI64Type();
  else if (module.device)
    result = b.getI32Type();

  Callee &callee = module.callees[function.getNameAttr()];
  callee.code = LLVM::LLVMFuncOp::create(
      b, function.getLoc(), getCodeSymbol(function.getName()),
      LLVM::LLVMFunctionType::get(result, parameters), getLinkage(function));
  if (failed(define(callee.code, function, module.symbols)))
    return failure();
  if (!module.device)
    return success();
  callee.firstLaunch = std::ssize(module.device->launches);
  return addLaunches(function, module);
}

static bool isScratch(Value buffer) {
  return buffer.getType() == getScratchType(buffer.getContext()) &&
         llvm::all_of(buffer.getUsers(), llvm::IsaPred<memref::ViewOp>);
}

static LogicalResult lowerCallee(func::FuncOp function,
                                 ModuleLowering &module) {
  if (auto calls = function.getOps<func::CallOp>(); !calls.empty())
    return (*calls.begin()).emitOpError("belongs in a host program");
  BodyLowering code(function, module.callees[function.getNameAttr()].code,
                    module);
  ImplicitLocOpBuilder &b = code.b;
  Value word = code.code.getArgument(1);
  if (module.device) {
    code.firstLaunch = word;
  } else if (function.getNumResults() == 0) {
    SmallVector<Value> buffers;
    for (Value argument : code.body.getArguments())
      if (isa<MemRefType>(argument.getType()) && !isScratch(argument))
        buffers.push_back(argument);
    b.setInsertionPoint(findFirstWriter(code.body, buffers));
    code.poll(word);
  }

  b.setInsertionPointToStart(&code.body);
  unsigned next = 2;
  for (Value argument : code.body.getArguments())
    argument.replaceAllUsesWith(code.unpack(argument.getType(), [&](Type) {
      return code.code.getArgument(next++);
    }));

  Operation *end = code.body.getTerminator();
  b.setInsertionPoint(end);
  SmallVector<Value> returned;
  if (end->getNumOperands() > 0)
    returned.push_back(code.toLLVM(end->getOperand(0)));
  else if (module.device)
    returned.push_back(code.integer(TAZZA_OK, 32));
  LLVM::ReturnOp::create(b, returned);
  end->erase();
  return code.run();
}

static LogicalResult lowerToABI(ModuleOp op) {
  if (auto kernels = op.getOps<KernelOp>(); !kernels.empty())
    return (*kernels.begin())
        .emitOpError("must first go through --tazza-lower-dispatches");
  if (failed(transformKernels(op, [](KernelOp) { return success(); })))
    return failure();
  std::unique_ptr<DeviceCode> device;
  if (auto target = op->getAttrOfType<NVVM::NVVMTargetAttr>(kDeviceAttr)) {
    const Chip *chip = Chip::lookUp(target.getChip());
    if (!chip)
      return op.emitError("unknown chip '") << target.getChip() << "'";
    device = std::make_unique<DeviceCode>(*chip);
  } else if (op->hasAttr(kDeviceAttr)) {
    return op.emitOpError("must first go through --tazza-outline-kernels");
  }
  SymbolTable symbols(op);
  if (Operation *table = symbols.lookup(TAZZA_MODULE_SYMBOL);
      isa_and_present<LLVM::GlobalOp>(table))
    return success();
  LLVMTypeConverter types(op.getContext());
  ModuleLowering module{symbols, types, device.get()};

  auto functions = llvm::to_vector(op.getOps<func::FuncOp>());
  DenseSet<Attribute> shapeFunctions;
  for (func::FuncOp function : functions)
    shapeFunctions.insert(function->getAttr(kShapeFunctionAttr));
  SmallVector<func::FuncOp> hosts, callees;
  for (func::FuncOp function : functions) {
    if (getSignature(function))
      hosts.push_back(function);
    else if (!shapeFunctions.contains(SymbolRefAttr::get(function)))
      callees.push_back(function);
  }

  for (func::FuncOp callee : callees)
    if (failed(declareCallee(callee, module)) ||
        (!callee.isExternal() && failed(lowerCallee(callee, module))))
      return failure();
  SmallVector<FunctionEntry> entries;
  SmallVector<Attribute> records;
  for (func::FuncOp host : hosts) {
    records.push_back(describeFunction(host));
    FailureOr<FunctionEntry> entry = lowerHostProgram(host, module);
    if (failed(entry))
      return failure();
    entries.push_back(*entry);
  }
  bool isKernelAlone =
      hosts.empty() && !callees.empty() && callees.front().isPublic();
  for (func::FuncOp function : functions)
    symbols.erase(function);
  module.constants.eraseUnusedGlobals();
  if (device) {
    device->constants = module.constants.defineBlock();
    device->constantsSize = module.constants.getBlockSize();
  }
  if (isKernelAlone)
    return success();
  defineModuleTable(symbols, entries, device.get());
  symbols.lookup(TAZZA_MODULE_SYMBOL)
      ->setAttr(kFunctionsAttr, ArrayAttr::get(op.getContext(), records));
  return success();
}

namespace {
struct LowerToABIPass final : tazza::impl::LowerToABIPassBase<LowerToABIPass> {
  void runOnOperation() override {
    if (failed(lowerToABI(getOperation())))
      signalPassFailure();
  }
};
} // namespace
