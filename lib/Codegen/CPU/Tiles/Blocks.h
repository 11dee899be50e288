//===- Blocks.h - Divides a contraction into blocks -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_BLOCKS_H
#define TAZZA_CODEGEN_CPU_TILES_BLOCKS_H

#include "Codegen/CPU/Emit/LoopBuilder.h"
#include "Codegen/CPU/Tiles/TilePlan.h"
#include "llvm/ADT/ScopeExit.h"

namespace mlir::tazza {

/// A contraction's loops, and the blocks that they are worked through in.
///
/// A *unit* is a block of the parallel loops and a *part* of the terms. The
/// parts, and the blocks of terms within them, depend on the sizes alone. The
/// other blocks depend on the number of threads too, which no sum's bits do.
///
/// Of the loops with one role, a block always covers consecutive steps.
class BlockedNest : public LoopBuilder {
public:
  struct Loop {
    Size extent;
    /// A block starts at a multiple of this, or is the whole loop if it is 0.
    int64_t granule = 1;
    Size numBlocks = 1, maxLength = {};
    /// The current block, and the current step.
    Size begin = 0, length = {};
    Size position = 0;
  };

  explicit BlockedNest(const TilePlan &plan);

  Size countUnits(Size parts);
  /// Sets the parallel loops to those of a unit, and returns its part.
  Size enterUnit(Size unit, Size parts);
  /// Sets the summed loops to one of `numTermBlocks`, or to all.
  void enterTerms(Size block);
  void enterAllTerms();

  /// Of a member of `some`: the list, the product, and the row-major number.
  Shape collect(ArrayRef<unsigned> some, Size Loop::*member) const;
  Size multiply(ArrayRef<unsigned> some, Size Loop::*member);
  Size linearize(ArrayRef<unsigned> some, Size Loop::*member);
  /// Sets the positions of `some` to those of a row-major number.
  void moveTo(ArrayRef<unsigned> some, Size step);
  /// The same, for code to which they are one loop: the last takes it whole.
  void runTo(ArrayRef<unsigned> some, Size step);
  /// Puts the loops back as they are now, when the result goes out of scope.
  auto keepLoops() {
    return llvm::scope_exit(
        [this, kept = loops] { llvm::copy(kept, loops.begin()); });
  }
  /// Nests loops over the current block.
  void forEachStep(ArrayRef<unsigned> some, function_ref<void()> body);

  /// Calls `body` with the first column of each tile of the current block, and
  /// their number. Unless that is constant, the tile has one vector, and the
  /// number may be greater.
  void forEachTile(function_ref<void(Size, Size)> body);

  /// The current position, for each dimension of the kernel.
  Shape getPoint() const;
  /// A vectorizer for it, whose lanes span steps of one loop.
  Vectorizer at(unsigned along, int64_t numLanes, LaneMask mask = {});

  const TilePlan &plan;
  ContractKernelOp kernel;
  SmallVector<Loop> loops;
  /// `allRows` has the outer loops ahead of `rows`.
  const LoopList batch, outer, rows, allRows, columns, parallel, summed;
  Size numTermBlocks, numParts = 1;
  /// How many tasks to make at most.
  Size maxTasks;

private:
  void chooseGranules();
  void blockTerms();
  void chooseParts();
  void fit(ArrayRef<unsigned> some, Size budget);
  void refine(ArrayRef<unsigned> some, Size wanted, Size numThreads);
  bool maySplit(unsigned number) const;
  int64_t countSureUnits(ArrayRef<unsigned> split);
  void blockForThreads();
  Size countGranules(const Loop &loop);

  /// The length of a whole block of each summed loop.
  Shape termSteps;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_BLOCKS_H
