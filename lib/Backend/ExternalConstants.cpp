//===- ExternalConstants.cpp - Keeps data away from LLVM ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/ExternalConstants.h"

#include "Support/Constants.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::tazza;

/// The zeros between parts only align them.
static SmallVector<Attribute> getParts(LLVM::GlobalOp global) {
  Attribute value = global.getValueOrNull();
  if (auto fields = dyn_cast_if_present<ArrayAttr>(value))
    return llvm::filter_to_vector(
        fields, llvm::IsaPred<DenseResourceElementsAttr, StringAttr>);
  return SmallVector<Attribute>(value ? 1 : 0, value);
}

void tazza::externalizeConstants(ModuleOp module, StringRef prefix) {
  DenseMap<StringAttr, StringAttr> newNames;
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    SmallVector<Attribute> parts = getParts(global);
    if (llvm::none_of(parts, llvm::IsaPred<DenseResourceElementsAttr>))
      continue;
    std::string name = (prefix + kConstantsSymbol).str();
    for (Attribute part : parts)
      name += getPartName(part);
    StringAttr &newName = newNames[global.getSymNameAttr()];
    newName = StringAttr::get(module.getContext(), name);
    global.setSymNameAttr(newName);
    // With default visibility, its address comes from a table. So it may lie
    // at any distance from the code.
    global.setLinkage(LLVM::Linkage::External);
    global.setDsoLocal(false);
    global.removeValueAttr();
    global.removeAlignmentAttr();
    global.setGlobalType(IntegerType::get(module.getContext(), 8));
  }
  if (newNames.empty())
    return;
  module.walk([&](LLVM::AddressOfOp use) {
    if (StringAttr name = newNames.lookup(use.getGlobalNameAttr().getAttr()))
      use.setGlobalName(name);
  });
}
