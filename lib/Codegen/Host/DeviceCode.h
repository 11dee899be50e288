//===- DeviceCode.h - What a module needs on a GPU --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_DEVICECODE_H
#define TAZZA_CODEGEN_HOST_DEVICECODE_H

#include "Target/Chips.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// Gathers what goes into a tazza_device_code.
struct DeviceCode {
  explicit DeviceCode(const Chip &chip) : chip(chip) {}

  const Chip &chip;
  /// The names of all launches, each of which has a `gpu.module` to itself.
  SmallVector<std::string> launches;
  /// The global that holds all constants, if there are any.
  StringAttr constants;
  int64_t constantsSize = 0;
};

/// The symbol of the code that a function becomes. Its prefix keeps users'
/// names from those that mean something to LLVM.
std::string getCodeSymbol(StringRef function);

std::string getLaunchName(StringRef function, int64_t number);

/// The strings that hold a launch's PTX, which the back end fills in, and the
/// name of its entry point.
std::string getPTXSymbol(StringRef launch);
std::string getEntrySymbol(StringRef launch);

/// Declares those strings for a kernel that is compiled elsewhere.
void declareLaunches(ModuleOp module, StringRef kernel, int64_t count);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_DEVICECODE_H
