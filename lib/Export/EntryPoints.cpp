//===- EntryPoints.cpp - The functions that a header declares -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/EntryPoints.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tazza/abi.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// Builds calls of the functions in runtime/export/Entry.cpp.
class EntryBuilder {
public:
  EntryBuilder(ModuleOp module, StringRef runtime)
      : module(module), runtime(runtime),
        b(ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
        pointer(LLVM::LLVMPointerType::get(module.getContext())) {}

  void defineTable(ArrayRef<std::string> modules);
  /// The function takes a context, the tensors, and `numOthers` more pointers.
  void defineCall(StringRef name, StringRef service, int64_t number,
                  size_t numTensors, size_t numOthers = 0);
  void defineQuery(StringRef name, StringRef service, bool takesTable);

private:
  Block *enterFunction(StringRef name, Type result, size_t numPointers);
  void returnCall(StringRef service, Type result, ValueRange operands);

  ModuleOp module;
  StringRef runtime;
  ImplicitLocOpBuilder b;
  Type pointer;
  LLVM::GlobalOp table;
};
} // namespace

void EntryBuilder::defineTable(ArrayRef<std::string> modules) {
  for (StringRef name : modules)
    if (!name.empty())
      LLVM::GlobalOp::create(b, b.getI8Type(), /*isConstant=*/true,
                             LLVM::Linkage::External, name, Attribute());
  auto type = LLVM::LLVMArrayType::get(pointer, modules.size());
  table =
      LLVM::GlobalOp::create(b, type, /*isConstant=*/true,
                             LLVM::Linkage::Private, "modules", Attribute());
  b.createBlock(&table.getInitializerRegion());
  Value entries = LLVM::ZeroOp::create(b, type);
  for (auto [level, name] : llvm::enumerate(modules))
    if (!name.empty())
      entries = LLVM::InsertValueOp::create(
          b, entries, LLVM::AddressOfOp::create(b, pointer, name), level);
  LLVM::ReturnOp::create(b, entries);
}

Block *EntryBuilder::enterFunction(StringRef name, Type result,
                                   size_t numPointers) {
  b.setInsertionPointToEnd(module.getBody());
  auto type = LLVM::LLVMFunctionType::get(
      result, SmallVector<Type>(numPointers, pointer));
  Block *body = LLVM::LLVMFuncOp::create(b, name, type).addEntryBlock(b);
  b.setInsertionPointToEnd(body);
  return body;
}

void EntryBuilder::returnCall(StringRef service, Type result,
                              ValueRange operands) {
  std::string name = (runtime + service).str();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        top, b.getLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(operands.getTypes())));
  }
  LLVM::ReturnOp::create(b,
                         LLVM::CallOp::create(b, callee, operands).getResult());
}

void EntryBuilder::defineCall(StringRef name, StringRef service, int64_t number,
                              size_t numTensors, size_t numOthers) {
  Type i32 = b.getI32Type();
  Block *body = enterFunction(name, i32, 1 + numTensors + numOthers);
  Value tensors = LLVM::AllocaOp::create(
      b, pointer, pointer, LLVM::ConstantOp::create(b, i32, numTensors));
  for (BlockArgument tensor : body->getArguments().slice(1, numTensors))
    LLVM::StoreOp::create(
        b, tensor,
        LLVM::GEPOp::create(b, pointer, pointer, tensors,
                            LLVM::GEPArg(tensor.getArgNumber() - 1)));
  SmallVector<Value> operands{LLVM::AddressOfOp::create(b, table),
                              LLVM::ConstantOp::create(b, i32, number),
                              body->getArgument(0), tensors};
  llvm::append_range(operands, body->getArguments().take_back(numOthers));
  returnCall(service, i32, operands);
}

void EntryBuilder::defineQuery(StringRef name, StringRef service,
                               bool takesTable) {
  enterFunction(name, pointer, 0);
  SmallVector<Value, 1> operands;
  if (takesTable)
    operands.push_back(LLVM::AddressOfOp::create(b, table));
  returnCall(service, pointer, operands);
}

OwningOpRef<ModuleOp>
mlir::tazza::defineEntryPoints(MLIRContext *context, const Interface &interface,
                               ArrayRef<std::string> modules, StringRef runtime,
                               bool isShared) {
  context->loadDialect<LLVM::LLVMDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  EntryBuilder builder(*module, runtime);
  builder.defineTable(modules);
  for (auto [number, function] : llvm::enumerate(interface.functions)) {
    size_t numTensors = function.parameters.size();
    builder.defineCall(function.name, "call", number, numTensors);
    builder.defineCall(function.shapesName, "shapes", number, numTensors);
    builder.defineCall(function.scratchName, "scratch", number, numTensors,
                       /*numOthers=*/1);
  }
  builder.defineQuery(interface.lastErrorName, "last_error",
                      /*takesTable=*/false);
  if (isShared)
    builder.defineQuery(TAZZA_LIBRARY_SYMBOL, "select", /*takesTable=*/true);
  return module;
}
