//===- DeviceModules.cpp - From GPU modules to PTX ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/DeviceModules.h"

#include "Backend/WidenProducts.h"
#include "Codegen/Host/DeviceCode.h"
#include "Support/Error.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::tazza;

static llvm::Expected<std::string>
compile(gpu::GPUModuleOp kernel, const Target &target, BackendOutput output) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(kernel.getLoc());
  module->getBodyRegion().takeBody(kernel.getBodyRegion());
  return runBackend(*module, target, output);
}

/// Drops the directives that a module of PTX may have only once.
static StringRef dropHeader(StringRef ptx) {
  return ptx.split(".address_size 64\n").second;
}

llvm::Expected<std::string> tazza::compileDeviceModules(ModuleOp module,
                                                        const Target &target,
                                                        BackendOutput output) {
  if (target.chip.empty())
    return std::string();
  SymbolTable symbols(module);
  Target device = target.getDevice();
  std::string all;
  for (auto kernel :
       llvm::make_early_inc_range(module.getOps<gpu::GPUModuleOp>())) {
    llvm::Expected<std::string> text = compile(kernel, device, output);
    if (!text)
      return text;
    if (output == BackendOutput::LLVMIR) {
      all += *text;
    } else {
      // The driver has no library to take a function from.
      if (StringRef(*text).contains(".extern .func"))
        return makeError(TAZZA_ERROR_INTERNAL,
                         "a GPU kernel calls a function that it lacks");
      *text = widenHighProducts(*text);
      all += all.empty() ? StringRef(*text) : dropHeader(*text);
      auto global =
          symbols.lookup<LLVM::GlobalOp>(getPTXSymbol(kernel.getName()));
      if (!global)
        return makeError(TAZZA_ERROR_VALUE,
                         "nothing launches the GPU module " + kernel.getName());
      auto bytes = StringAttr::get(module.getContext(), *text + '\0');
      global.setGlobalType(LLVM::LLVMArrayType::get(
          IntegerType::get(module.getContext(), 8), bytes.size()));
      global.setValueAttr(bytes);
    }
    symbols.erase(kernel);
  }
  return all;
}
