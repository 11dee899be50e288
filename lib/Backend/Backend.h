//===- Backend.h - From the LLVM dialect to machine code --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_BACKEND_BACKEND_H
#define TAZZA_BACKEND_BACKEND_H

#include "Target/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

enum class BackendOutput { LLVMIR, Assembly, Object };

/// What a context needs for `runBackend`.
void registerTranslations(DialectRegistry &registry);

/// Translates and optimizes a module, and returns the bytes of `output`.
llvm::Expected<std::string> runBackend(ModuleOp module, const Target &target,
                                       BackendOutput output);

} // namespace mlir::tazza

#endif // TAZZA_BACKEND_BACKEND_H
