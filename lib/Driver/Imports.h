//===- Imports.h - Calls of the functions of other programs -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_IMPORTS_H
#define TAZZA_DRIVER_IMPORTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// A public function of a program's text or bytecode.
struct ForeignFunction {
  StringRef source;
  /// What messages call the source.
  StringRef sourceName;
  StringRef name;
};

/// Copies other programs into a module, each once, as private functions.
class Imports {
public:
  explicit Imports(ModuleOp module) : module(module) {}

  llvm::Expected<func::FuncOp> find(const ForeignFunction &function);

private:
  /// The public functions, by the names that they had.
  using Functions = llvm::StringMap<func::FuncOp>;

  llvm::Expected<Functions> import(StringRef source, StringRef sourceName);

  ModuleOp module;
  llvm::StringMap<Functions> bySource;
};

/// Builds a call, with casts for operands whose sizes are known better or worse
/// than the callee's. Its results' sizes are as static as the operands allow.
/// Updates come last, in the order of their arguments.
llvm::Expected<SmallVector<Value>> buildCall(ImplicitLocOpBuilder &builder,
                                             func::FuncOp callee,
                                             ValueRange operands);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_IMPORTS_H
