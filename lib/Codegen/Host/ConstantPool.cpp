//===- ConstantPool.cpp - Where a module's constants lie ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/ConstantPool.h"

#include "Support/Constants.h"
#include "tazza/abi.h"

using namespace mlir;
using namespace mlir::tazza;

/// A resource of bytes, a string, or null.
static Attribute getBytes(memref::GlobalOp global) {
  Attribute value = global ? global.getConstantInitValue() : nullptr;
  if (!value || !CodeBuilder::isPassable(global.getType()))
    return nullptr;
  Builder b(global);
  int64_t size = getStoredSize(global.getType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(
        RankedTensorType::get(size, b.getI8Type()), resource.getRawHandle());
  auto literal = dyn_cast<DenseElementsAttr>(value);
  if (!literal)
    return nullptr;
  std::string bytes(size, '\0');
  writeElements(literal, {bytes.data(), bytes.size()});
  return b.getStringAttr(bytes);
}

StringAttr ConstantPool::define(Type type, Attribute value) {
  OpBuilder detached(type.getContext());
  return symbols.insert(LLVM::GlobalOp::create(
      detached, symbols.getOp()->getLoc(), type, /*isConstant=*/true,
      LLVM::Linkage::Private, "data", value, TAZZA_ALIGNMENT));
}

Value ConstantPool::getAddress(CodeBuilder &code, memref::GetGlobalOp use) {
  Attribute bytes = getBytes(symbols.lookup<memref::GlobalOp>(use.getName()));
  if (!bytes)
    return nullptr;
  ImplicitLocOpBuilder &b = code.b;
  uint64_t size = getStoredSize(use.getType());
  auto getArrayType = [&](uint64_t count) {
    return LLVM::LLVMArrayType::get(b.getI8Type(), count);
  };
  if (!isOnDevice) {
    StringAttr &name = names[bytes];
    if (!name)
      name = define(getArrayType(size), bytes);
    return LLVM::AddressOfOp::create(b, code.pointer, name);
  }

  auto append = [&](Attribute field, uint64_t count) {
    fields.push_back(field);
    fieldTypes.push_back(getArrayType(count));
    blockSize += count;
  };
  if (!offsets.contains(bytes)) {
    if (uint64_t gap =
            llvm::offsetToAlignment(blockSize, llvm::Align(TAZZA_ALIGNMENT)))
      append(b.getAttr<LLVM::ZeroAttr>(), gap);
    offsets[bytes] = blockSize;
    append(bytes, size);
  }
  return code.getField(
      code.load(code.pointer, code.frame, offsetof(tazza_frame, constants)),
      offsets[bytes]);
}

void ConstantPool::eraseUnusedGlobals() {
  DenseSet<StringRef> used;
  symbols.getOp()->walk(
      [&](memref::GetGlobalOp use) { used.insert(use.getName()); });
  for (memref::GlobalOp global : llvm::make_early_inc_range(
           symbols.getOp()->getRegion(0).getOps<memref::GlobalOp>()))
    if (!used.contains(global.getSymName()))
      symbols.erase(global);
}

StringAttr ConstantPool::defineBlock() {
  if (fields.empty())
    return nullptr;
  MLIRContext *context = symbols.getOp()->getContext();
  return define(LLVM::LLVMStructType::getLiteral(context, fieldTypes),
                ArrayAttr::get(context, fields));
}
