//===- ExternalConstants.h - Keeps data away from LLVM ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_EXTERNALCONSTANTS_H
#define TAZZA_BACKEND_EXTERNALCONSTANTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// Leaves undefined the globals that hold resources, and names each for what a
/// linker must put there, after `prefix`. See Support/Constants.h.
void externalizeConstants(ModuleOp module, StringRef prefix = {});

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_EXTERNALCONSTANTS_H
