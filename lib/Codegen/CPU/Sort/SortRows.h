//===- SortRows.h - Between a sort's buffers and its items ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SORT_SORTROWS_H
#define TAZZA_CODEGEN_CPU_SORT_SORTROWS_H

#include "Codegen/CPU/Sort/Items.h"

namespace mlir::tazza {

/// Builds the passes over a sort kernel's input and outputs. Offsets are into
/// the items' scratch.
class SortRows {
public:
  SortRows(ItemBuilder &items, SortKernelOp kernel);

  /// Makes the items of some of a row's elements, at those positions from
  /// `offset` on. It fills whole vectors.
  void read(Size row, Span positions, Size offset);

  /// Whether so little of a row is wanted that `readCandidates` pays.
  Size wantsFew();
  /// Makes items that include the wanted ones, and returns how many.
  Size readCandidates(Size row, Size offset);

  /// Fills some positions of the outputs' row. It may spoil the elements that
  /// follow, as far as number `limit` of all.
  void write(Size row, Span positions, Size offset, Size limit);

  /// Whether `write` gives all zeros one sign, and all NaNs one payload.
  bool losesBits() const { return !items.isIndexed && isa<FloatType>(dtype); }
  /// Brings those bits back, with room for a row at each of two offsets.
  void restoreBits(Span rows, Size zeros, Size nans);

  Size numRows, length, count;

private:
  using VectorStep =
      function_ref<TaskBuilder::Values(Size, Value, LaneMask, ValueRange)>;

  /// Gives `step` the position, the elements and the mask of each vector.
  TaskBuilder::Values forEachVector(LaneBuilder &lanes, Size start,
                                    Span positions, ValueRange carried,
                                    VectorStep step);
  Value findThreshold(LaneBuilder &lanes, Size start);
  Size hasUnusualBits(Span rows);
  void restoreRow(Size row, Size zeros, Size nans);

  ItemBuilder &items;
  TaskBuilder &tasks;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  Type dtype;
  bool descending, hasRanks;
  /// With rank 1. Either output may be null.
  Value input, values, indices;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SORT_SORTROWS_H
