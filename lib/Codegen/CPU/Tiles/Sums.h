//===- Sums.h - Where a contraction's sums go -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_SUMS_H
#define TAZZA_CODEGEN_CPU_TILES_SUMS_H

#include "Codegen/CPU/Tiles/Blocks.h"

namespace mlir::tazza {

/// Sums that wait in memory: for further blocks of terms, for the other parts,
/// or for an epilogue that runs on a whole block.
class SumStore {
public:
  /// Allocates a block for each task, and room for the parts if there are any.
  SumStore(BlockedNest &nest, Size numTasks);

  /// Takes up the current block, at the current step of the batch loops.
  void enterBlock(Size task, Size part);
  /// The offset of a row and a column, each numbered through all its loops.
  Value locate(Size row, Size column);
  /// Adds the block's other parts to the first, in order.
  void combineParts();
  /// Builds a map that runs the epilogue on the block.
  void runEpilogue();

  /// A buffer of rank 1, or null if no sum ever waits.
  Value memory;

private:
  BlockedNest &nest;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  /// Each output, with an axis for each parallel loop, in its own order.
  SmallVector<std::pair<Value, LoopList>, 1> outputs;
  Size isSplit, base = 0, pitch, partStride;
};

/// Runs the epilogue at the nest's position, on the lanes of `sums`.
void emitEpilogue(BlockedNest &nest, Value sums, LaneMask mask);

/// Vectors of float32 become float64, for sums of any length, and go back.
Value widenTerms(ImplicitLocOpBuilder &b, Value terms);
Value narrowTotals(ImplicitLocOpBuilder &b, Value totals, Type type);

/// Which lanes are infinite or NaN, and whether any is.
Value findSpecialLanes(ImplicitLocOpBuilder &b, Value lanes);
Size hasSpecialLane(ImplicitLocOpBuilder &b, Value lanes);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_SUMS_H
