//===- Stages.h - How far a program has come --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_STAGES_H
#define TAZZA_DRIVER_STAGES_H

#include "Codegen/Math/Passes.h"
#include "Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tazza {

enum class Stage : uint8_t {
  /// The tazza dialect, as front ends write it.
  Source,
  /// Its primitives, checked and simplified.
  Primitives,
  /// Host programs with fused nests on tensors.
  Linalg,
  /// Host programs that dispatch kernels on a planned workspace.
  Dispatches,
  /// Kernels as functions of loops, or of launches of GPU modules.
  Loops,
  /// The LLVM and NVVM dialects, with the C ABI.
  LLVM
};

/// Registers the dialects of all stages.
void registerDialects(DialectRegistry &registry);

/// Tells from what a module holds. Primitives count as source.
Stage findStage(ModuleOp module);

/// Accepts a whole program at that stage. Past the source, what a program
/// reads and writes is its author's affair, as in C.
LogicalResult verifyStage(ModuleOp module, Stage stage);

ExpandDotsPassOptions getDotFeatures(const Target &target);

/// What to compile a module for so that it runs on `wanted`: that, or the
/// earlier GPU that it was made for. Fails if its stage rules `wanted` out.
llvm::Expected<Target> adaptTarget(ModuleOp module, Stage stage,
                                   const Target &wanted);

/// Declares the functions of a module in linalg or past it, as its source did.
OwningOpRef<ModuleOp> declareFunctions(ModuleOp module);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_STAGES_H
