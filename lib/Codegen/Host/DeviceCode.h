//===- DeviceCode.h - What a module needs on a GPU --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_DEVICECODE_H
#define TAZZA_CODEGEN_HOST_DEVICECODE_H

#include "Target/Chips.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tazza {

/// Gathers what goes into a tazza_device_code.
struct DeviceCode {
  explicit DeviceCode(const Chip &chip) : chip(chip) {}

  /// Returns the kernel's number.
  int64_t addKernel(StringAttr module, StringAttr name);
  /// Returns where in `constants` the global's data lies.
  int64_t addConstant(memref::GlobalOp global);

  const Chip &chip;
  /// The `gpu.module` and the name of each kernel.
  SmallVector<std::pair<StringAttr, StringAttr>> kernels;
  std::string constants;
};

/// The global that the table declares for a `gpu.module`'s PTX, and that the
/// back end defines.
std::string getPTXSymbol(StringRef module);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_DEVICECODE_H
