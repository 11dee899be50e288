//===- DeviceModules.h - From GPU modules to PTX ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_DEVICEMODULES_H
#define TAZZA_BACKEND_DEVICEMODULES_H

#include "Backend/Backend.h"

namespace mlir::tazza {

/// Replaces each `gpu.module` by the PTX that the host's table refers to, and
/// returns the `output` of all: LLVM IR, or one module of PTX.
llvm::Expected<std::string> compileDeviceModules(ModuleOp module,
                                                 const Target &target,
                                                 BackendOutput output);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_DEVICEMODULES_H
