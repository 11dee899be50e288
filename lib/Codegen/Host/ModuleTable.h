//===- ModuleTable.h - The table of a module's functions --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_MODULETABLE_H
#define TAZZA_CODEGEN_HOST_MODULETABLE_H

#include "Codegen/Host/DeviceCode.h"
#include "Support/Updates.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// What goes into one tazza_function.
struct FunctionEntry {
  StringAttr name;
  OuterType outer;
  int64_t planSize;
  /// Null if there is no shape function.
  StringAttr shapes;
  StringAttr run;
  ArrayRef<int32_t> hostArguments;
};

/// On the table: a `describeFunction` of each entry, since a header for the
/// LLVM dialect's stage needs names that the table lacks.
inline constexpr StringLiteral kFunctionsAttr = "functions";

/// The `name` and `type` that a host program had in the source, the attributes
/// of its `arguments` and `results`, the arguments that it takes `on_host`, and
/// its `updates`.
DictionaryAttr describeFunction(func::FuncOp function);

/// Defines TAZZA_MODULE_SYMBOL. The entries' code must be `llvm.func`s.
/// `device` is null if they run on the CPU.
void defineModuleTable(SymbolTable &symbols, ArrayRef<FunctionEntry> entries,
                       const DeviceCode *device);

/// Defines a constant C string, and returns its address.
Value createString(ImplicitLocOpBuilder &b, SymbolTable &symbols,
                   StringRef text);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_MODULETABLE_H
