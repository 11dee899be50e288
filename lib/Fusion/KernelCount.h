//===- KernelCount.h - Counts passes over data ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_KERNELCOUNT_H
#define TAZZA_FUSION_KERNELCOUNT_H

#include "Transforms/SizeAnalysis.h"

namespace mlir::tazza {

/// Counts the nests of one function, less those that only prepare or finish
/// work on per-row or per-channel values. Such a nest's sizes are some, but not
/// all, of those of a tensor of data. A product of broadcasts is no such
/// tensor unless it is stored, since it is larger than all that it reads.
class KernelCounter {
public:
  explicit KernelCounter(SizeAnalysis &sizes) : sizes(sizes) {}

  /// Takes in the next op, after `sizes` has.
  void visit(Operation *op);
  void addStored(Value tensor);
  void addNest(const Shape &domain) { domains.push_back(domain); }
  /// A nest that always counts: a contraction, or one that stores at positions
  /// from data.
  void addNest() { ++numSure; }

  int64_t count() const;

private:
  SizeAnalysis &sizes;
  DenseSet<Value> data;
  SmallVector<Shape, 0> domains;
  int64_t numSure = 0;
};

/// Fuses a function of primitives, as `tazza-fuse-to-linalg` does, and counts
/// its nests in that way.
FailureOr<int64_t> fuseAndCount(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_FUSION_KERNELCOUNT_H
