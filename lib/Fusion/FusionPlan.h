//===- FusionPlan.h - Groups primitives into kernels ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_FUSIONPLAN_H
#define TAZZA_FUSION_FUSIONPLAN_H

#include "Transforms/SizeAnalysis.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// One loop nest. Whatever its results need that is not in memory by then is
/// computed inside it.
struct KernelPlan {
  /// The sizes of the loops.
  Shape domain;
  /// The values that it writes to memory: reductions, all along `reducedAxes`,
  /// and values shaped like the domain.
  SmallVector<Value> results;
  ArrayRef<int64_t> reducedAxes;
  /// The scan inside it, if any. Such a kernel has no reduction.
  ScanOp scan;
  /// The contraction inside it, if any. Such a kernel has no scan and no
  /// reduction, and reads each of the contraction's elements at one point.
  ContractOp contraction;

  /// The results that are transposes of a value shaped like the domain, or of a
  /// reshape of one. The kernel stores that value's elements out of order.
  SmallVector<TransposeOp> transposedStores;
  /// The sizes that such a reshape makes of each dimension, but for ones.
  SmallVector<Shape, 0> factors;

  /// A result that is stored at positions which depend on data, if any. Such a
  /// kernel has no other.
  Operation *getIndexedStore() const;
};

/// Decides which kernels bring `wanted` to memory, and returns them in an order
/// that they can run in.
SmallVector<KernelPlan, 0> planKernels(ArrayRef<Value> wanted,
                                       function_ref<bool(Value)> isInMemory,
                                       SizeAnalysis &sizes);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_FUSIONPLAN_H
