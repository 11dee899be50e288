//===- Feeds.h - Brings a contraction's factors to its tiles ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_FEEDS_H
#define TAZZA_CODEGEN_CPU_TILES_FEEDS_H

#include "Codegen/CPU/Tiles/Blocks.h"

namespace mlir::tazza {

/// Makes one factor readable with plain strides: where it lies, or in a copy
/// that each task makes of what its current block needs. Or it computes vectors
/// of the factor as they are asked for.
class FactorFeed {
public:
  /// Allocates the copies of `numTasks` tasks.
  FactorFeed(BlockedNest &nest, const Factor &factor, Feed feed, Size numTasks);

  /// Whether `prepare` is for a whole unit, and not for a block of terms.
  bool servesUnit() const { return isForUnit; }
  /// Makes the copy, if any, unless `isIdle`.
  void prepare(Size task, Size isIdle);

  /// The offset in `memory` of the nest's current position.
  Size locate();
  Size getStride(unsigned loop) const { return strides[loop]; }
  /// How many columns lie side by side, from a multiple of that. 0 for all.
  int64_t getPanelWidth() const { return panelWidth; }
  /// Whether a whole vector may be read past the last column.
  bool isPadded() const {
    return feed == Feed::Staged || feed == Feed::Packed || factor.isPadded;
  }
  /// A value that the factor takes, for the lanes from `offset` columns past
  /// `start`, which is a multiple of `granule`.
  Value compute(Value part, Size start, int64_t granule, int64_t offset,
                int64_t numLanes, LaneMask mask);
  /// The factor as what tiles multiply, and a scale for their sums. That is
  /// null unless it widens bytes, and is the same throughout a block of terms.
  std::pair<Value, Value> splitScale();

  /// A buffer of rank 1.
  Value memory;

private:
  void viewInPlace();
  /// Whether a staged copy holds each word of bytes in an i64.
  bool isWidened() const;
  void allocateStage(Size numTasks);
  void allocatePanels(Size numTasks);
  Size getAxisSize(const StageAxis &axis, Size BlockedNest::Loop::*length);
  void stage(Size task, Size isIdle);
  void pack(Size task, Size isIdle);
  void copyRows(const LoopList &run);
  void copySquares(const LoopList &run);

  BlockedNest &nest;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  const Factor &factor;
  Feed feed;
  bool isForUnit = false;

  /// The offset is `base` plus, for each loop, its position times its stride,
  /// plus the place in the panels of an index that is formed in the same way.
  Size base = 0, panelBase = 0;
  Shape strides, panelSteps;
  int64_t panelWidth = 0;
  Size panelStride = 0;

  SmallVector<StageAxis> axes;
  /// For a staged copy, `memory` with an axis of tasks ahead of `axes`.
  Value stages;
  Size taskStride = 0;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_FEEDS_H
