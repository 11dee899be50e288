//===- DeviceCode.cpp - What a module needs on a GPU ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/DeviceCode.h"

#include "tazza/abi.h"

using namespace mlir;
using namespace mlir::tazza;

int64_t DeviceCode::addKernel(StringAttr module, StringAttr name) {
  kernels.emplace_back(module, name);
  return kernels.size() - 1;
}

int64_t DeviceCode::addConstant(memref::GlobalOp global) {
  size_t offset = llvm::alignTo(constants.size(), TAZZA_ALIGNMENT);
  constants.resize(offset);
  auto elements = cast<DenseElementsAttr>(global.getInitialValueAttr());
  ArrayRef<char> bytes = elements.getRawData();
  for (int64_t copies = elements.isSplat() ? elements.size() : 1; copies > 0;
       --copies)
    constants.append(bytes.begin(), bytes.end());
  return offset;
}

std::string tazza::getPTXSymbol(StringRef module) {
  return (module + ".ptx").str();
}
