//===- Quicksort.h - Sorts the items of a row -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SORT_QUICKSORT_H
#define TAZZA_CODEGEN_CPU_SORT_QUICKSORT_H

#include "Codegen/CPU/Sort/Items.h"

namespace mlir::tazza {

/// Positions of a row whose items are the right ones, but in any order.
struct Segment {
  static constexpr int64_t kNumFields = 5;

  static Segment fromValues(ValueRange values);
  SmallVector<Value> getValues(SizeBuilder &math) const;

  Size begin, end;
  /// How many splits made it.
  Size depth;
  /// Bounds on its items, as numbers.
  Value least, greatest;
};

/// Builds a quicksort that splits a vector at a time, from one half of a row's
/// scratch into the other, down to leaves that a network sorts in registers. It
/// leaves alone the segments in which no position is wanted.
class Quicksort {
public:
  /// Hands on the final items of some positions, from an offset in the scratch.
  using Sink = function_ref<void(Size offset, Span positions)>;

  /// Rows have up to `length` items, of which the first `count` are wanted or,
  /// if there are `ranks`, those among them.
  Quicksort(ItemBuilder &items, Size length, Size count, Value ranks);

  /// Makes room for so many rows, and tasks, at a time.
  void allocate(Size numRows, Size numTasks);
  /// Where in the scratch a row's items start out, and how far on its other
  /// half lies.
  Size getRowOffset(Size row) { return math.mul(row, math.mul(pitch, 2)); }
  Size getPitch() const { return pitch; }

  Segment getWhole(Size numItems);
  Size needsSplit(const Segment &segment);
  std::pair<Segment, Segment> split(Size row, const Segment &segment);

  /// Gives `sink` the segment's positions in ascending order.
  void sort(Size task, Size row, const Segment &segment, Sink sink);

  Value allocateSegments(Size numSegments);
  Segment loadSegment(Value buffer, Size number);
  void storeSegment(const Segment &segment, Value buffer, Size number);

private:
  void createPermutations();
  Size getStackHeight() const;
  Size locate(Size row, Size depth, Size position);
  Size isWanted(const Segment &segment);
  Value choosePivot(Size offset, const Segment &segment);
  Item moveToBack(const Item &vector, Value maskBits);
  Size partition(Size from, Size to, Size numItems, Value pivot);
  void sortLeaf(Size from, Size to, Size numItems, int64_t numRegisters);
  void finish(Size task, Size row, const Segment &segment, Sink sink);

  ItemBuilder &items;
  TaskBuilder &tasks;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  Size length, count;
  Value ranks;
  /// The most items that a network sorts.
  int64_t leafSize;
  /// Whether every row is a leaf.
  bool hasShortRows;
  Size pitch;
  /// Where the tasks' sorted leaves lie in the scratch.
  Size firstLeaf;
  Value permutations, stacks;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SORT_QUICKSORT_H
