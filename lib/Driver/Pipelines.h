//===- Pipelines.h - The order of the passes --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_PIPELINES_H
#define TAZZA_DRIVER_PIPELINES_H

#include "Target/Target.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tazza {

struct CompileOptions {
  Target target;
  /// Plain affine loops, in place of the tuned pipeline.
  bool plain = false;
};

/// How far a program has come.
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

/// Adds the passes from one stage to another.
void buildPipeline(OpPassManager &passes, Stage from, Stage to,
                   const CompileOptions &options);

/// Runs those passes.
llvm::Error runPipeline(ModuleOp module, Stage from, Stage to,
                        const CompileOptions &options);

void registerPassesAndPipelines();

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_PIPELINES_H
