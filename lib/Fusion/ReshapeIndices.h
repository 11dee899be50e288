//===- ReshapeIndices.h - Carries indices through reshapes ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_RESHAPEINDICES_H
#define TAZZA_FUSION_RESHAPEINDICES_H

#include "Fusion/SplitLoops.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tazza {

/// Maps the indices of one kernel through its reshapes. It remembers how each
/// index came about, since that often spares a division.
class ReshapeIndices {
public:
  using Indices = Shape;

  /// A row-major offset, and the indices that it stands for.
  struct FlatIndex {
    Size offset;
    Indices indices;
    Shape shape;
  };

  ReshapeIndices(SizeBuilder &math, SizeAnalysis &sizes,
                 std::optional<SplitLoops> &loops)
      : math(math), sizes(sizes), loops(loops) {}

  /// Turns indices into `shape` into indices into `inputShape`.
  Indices map(const Indices &indices, const Shape &shape,
              const Shape &inputShape);

  /// Notes that a slice of `size` elements from `start` has made `moved` of
  /// `original`.
  void noteSlice(Size moved, Size original, int64_t start, int64_t size) {
    known.moved.push_back({moved, original, start, size});
  }

  /// Forgets afterwards what `body` notes, since within a branch an index may
  /// have a narrower range.
  void inBranch(function_ref<void()> body) {
    llvm::SaveAndRestore outer(known);
    body();
  }

  /// The offsets that reshapes have divided, and those that they have merged.
  ArrayRef<FlatIndex> getDivided() const { return known.divided; }
  ArrayRef<FlatIndex> getMerged() const { return known.merged; }

private:
  struct MovedIndex {
    Size moved, original;
    int64_t start, size;
  };

  Indices regroup(const Indices &indices, const Shape &shape, size_t first,
                  size_t count, ArrayRef<Size> target);
  std::optional<Indices> divideMoved(Size index, ArrayRef<Size> target);

  SizeBuilder &math;
  SizeAnalysis &sizes;
  std::optional<SplitLoops> &loops;
  struct {
    SmallVector<FlatIndex, 0> divided, merged;
    SmallVector<MovedIndex, 0> moved;
  } known;
};

} // namespace mlir::tazza

#endif // TAZZA_FUSION_RESHAPEINDICES_H
