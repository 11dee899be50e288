//===- Pipelines.h - The order of the passes --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_PIPELINES_H
#define TAZZA_DRIVER_PIPELINES_H

#include "Driver/Stages.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tazza {

struct CompileOptions {
  Target target;
  /// Plain affine loops, in place of the tuned pipeline.
  bool plain = false;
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
