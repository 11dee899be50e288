//===- LoopNest.h - The loops and tasks of a schedule -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_LOOPNEST_H
#define TAZZA_CODEGEN_CPU_LOOPNEST_H

#include "Codegen/CPU/LoopBuilder.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// What maps, reductions and scans have in common: a kernel's scheduled loops,
/// and their division into tiles.
///
/// A tile's size depends on the loops' extents alone, never on the number of
/// threads, so sums have the same bits however they are run.
class LoopNest : public LoopBuilder {
public:
  struct Loop {
    SmallVector<int64_t, 4> dims;
    Size extent;
    bool isParallel = true;
    bool isReversed = false;
    Size tileSize;
    Size numTiles = 1;
    /// The current tile, and the current step. A reversed loop counts up too.
    Size begin = 0;
    Size length;
    Size position = 0;
  };

  LoopNest(linalg::LinalgOp kernel, CPUScheduleAttr schedule);

  Loop &getVectorLoop() { return loops.back(); }
  bool isVectorLoop(const Loop &loop) const { return &loop == &loops.back(); }
  int64_t getNumLanes() const { return numSteps * numPacked; }

  /// The loops for which `keep` holds, from the outermost in.
  SmallVector<Loop *> select(function_ref<bool(const Loop &)> keep);
  Size getProduct(ArrayRef<Loop *> some, Size Loop::*member);

  /// Makes tiles of about `budget` points, as long as can be in the inner
  /// loops. Returns how many such tiles would fit the budget.
  Size tile(ArrayRef<Loop *> some, Size budget);

  /// Sets `begin` and `length` to those of tile number `index`.
  void enterTile(ArrayRef<Loop *> some, Size index);

  /// Nests loops over the current tile. None may be the vector loop.
  void forEachStep(ArrayRef<Loop *> some, function_ref<void()> body);

  /// Runs the vector loop over part of its range: whole vectors first, then a
  /// tail, for which `body` gets a mask.
  Values forEachVector(Size begin, Size length, ValueRange carried,
                       function_ref<Values(Value, ValueRange)> body);
  void forEachVector(function_ref<void(Value)> body);

  /// A vectorizer for the current position, whose lanes span `steps` of the
  /// vector loop and `packedSteps` of the packed one.
  Vectorizer at(Value mask, int64_t steps, int64_t packedSteps);
  Vectorizer at(Value mask) { return at(mask, numSteps, numPacked); }

  linalg::LinalgOp kernel;
  SmallVector<Loop, 4> loops;
  Loop packed;
  /// How many steps of the vector loop, and of the packed one, a vector spans.
  int64_t numSteps;
  int64_t numPacked;
  int64_t taskSize;

private:
  Value getTailMask(Size numActiveSteps);
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_LOOPNEST_H
