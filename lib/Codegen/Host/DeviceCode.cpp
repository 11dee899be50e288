//===- DeviceCode.cpp - What a module needs on a GPU ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/DeviceCode.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::tazza;

std::string tazza::getCodeSymbol(StringRef function) {
  return ("tazza." + function).str();
}

std::string tazza::getLaunchName(StringRef function, int64_t number) {
  return getCodeSymbol(function) + ".launch" + std::to_string(number);
}

std::string tazza::getPTXSymbol(StringRef launch) {
  return (launch + ".ptx").str();
}

std::string tazza::getEntrySymbol(StringRef launch) {
  return (launch + ".entry").str();
}

void tazza::declareLaunches(ModuleOp module, StringRef kernel, int64_t count) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  for (int64_t number : llvm::seq(count)) {
    std::string launch = getLaunchName(kernel, number);
    for (const std::string &name :
         {getPTXSymbol(launch), getEntrySymbol(launch)})
      LLVM::GlobalOp::create(b, b.getI8Type(), /*isConstant=*/true,
                             LLVM::Linkage::External, name, Attribute())
          .setVisibility_(LLVM::Visibility::Hidden);
  }
}
