//===- Passes.h - Passes that expand math -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_MATH_PASSES_H
#define TAZZA_CODEGEN_MATH_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Codegen/Math/Passes.h.inc"

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_MATH_PASSES_H
