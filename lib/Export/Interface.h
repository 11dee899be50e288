//===- Interface.h - The C names of an exported program ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_INTERFACE_H
#define TAZZA_EXPORT_INTERFACE_H

#include "Support/Updates.h"
#include "Transforms/NamedSizes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tazza {

/// What a library declares. All names are valid and distinct in C and C++.
struct Interface {
  struct Parameter {
    std::string name;
    ShapedType type;
    /// What the program calls it, which may be any text.
    TensorNames given;
  };

  struct Function {
    func::FuncOp op;
    OuterType outer;
    std::string name, shapesName, scratchName;
    /// The arguments, then the results that are no updates.
    SmallVector<Parameter, 0> parameters;
    /// The last parameter of the function `scratchName`.
    std::string bytesName;
  };

  /// The module must hold only its public functions, and outlive this.
  Interface(ModuleOp module, StringRef libraryName);

  std::string prefix;
  std::string lastErrorName;
  SmallVector<Function, 0> functions;
};

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_INTERFACE_H
