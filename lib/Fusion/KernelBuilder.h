//===- KernelBuilder.h - Builds one kernel ----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_KERNELBUILDER_H
#define TAZZA_FUSION_KERNELBUILDER_H

#include "Fusion/FusionPlan.h"
#include "Fusion/Memory.h"

namespace mlir::tazza {

/// Builds the structured op for `plan`, and returns a tensor for each of its
/// results. It returns none if reshapes lie so between the plan's contraction
/// and its results that the two cannot share loops.
SmallVector<Value> buildKernel(ImplicitLocOpBuilder &builder,
                               const KernelPlan &plan, Memory &memory,
                               SizeAnalysis &sizes);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_KERNELBUILDER_H
