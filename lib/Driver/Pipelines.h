//===- Pipelines.h - The order of the passes --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_PIPELINES_H
#define TAZZA_DRIVER_PIPELINES_H

#include "Target/Target.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tazza {

/// From the tazza dialect to its primitives, checked and simplified.
void buildToPrimitivesPipeline(OpPassManager &passes);

/// From the tazza dialect to fused kernels on tensors. It leaves alone what has
/// been through it before.
void buildToLinalgPipeline(OpPassManager &passes);

/// From kernels to scalar affine loops on one thread.
void buildPlainLoopsPipeline(OpPassManager &passes);

/// From kernels to parallel loops over vectors.
void buildTunedLoopsPipeline(OpPassManager &passes, const Target &target);

/// From kernels to launches of GPU modules.
void buildGPUKernelsPipeline(OpPassManager &passes, const Target &target);

/// From loops or launches to the LLVM dialect, with the C ABI.
void buildToLLVMPipeline(OpPassManager &passes, const Target &target);

void registerPassesAndPipelines();

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_PIPELINES_H
