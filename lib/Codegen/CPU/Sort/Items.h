//===- Items.h - What a sort moves about ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SORT_ITEMS_H
#define TAZZA_CODEGEN_CPU_SORT_ITEMS_H

#include "Codegen/CPU/Emit/Lanes.h"
#include "Codegen/CPU/TaskBuilder.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// An element's key and, if the sort is indexed, its index. Together they are
/// one signed number, so no two are equal and any sort of them is stable.
///
/// An item is one word, or two if it has 128 bits. Each is a scalar or a
/// vector, and the more significant comes first.
using Item = SmallVector<Value, 2>;

/// A table holds a permutation for each mask of the lanes.
inline constexpr int64_t kMinSortLanes = 2, kMaxSortLanes = 8;

/// The bits in a word of the kernel's items.
unsigned getSortWordBits(SortKernelOp kernel);

/// Builds the operations on a kernel's items, and on their scratch.
class ItemBuilder {
public:
  ItemBuilder(TaskBuilder &tasks, SortKernelOp kernel, int64_t numLanes);

  void allocate(Size numItems);

  Item pack(Value keys, Value indices);
  /// These two take vectors.
  Value getKeys(const Item &items);
  Value getIndices(const Item &items);

  /// A vector of items.
  Item load(Size offset);
  /// One item or a vector of them.
  void store(const Item &items, Size offset);

  /// One item, as an integer of `numberType`.
  Value loadNumber(Size offset);
  /// A vector with which items compare as they do with any such integer.
  Item splatNumber(Value number);

  Item select(Value condition, const Item &onTrue, const Item &onFalse);
  Value isGreater(const Item &lhs, const Item &rhs);
  /// Leaves the lesser of each pair of lanes in `low`.
  void exchange(Item &low, Item &high);
  Item shuffle(ArrayRef<int64_t> picks, const Item &first, const Item &second);

  /// A mask as the bits of an index, and how many of such bits are set.
  Value packMask(Value mask);
  Size countBits(Value bits);

  TaskBuilder &tasks;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  LaneBuilder lanes;
  const int64_t numLanes;
  const bool isIndexed;
  const IntegerType keyType, wordType;
  const int64_t numWords;
  const IntegerType numberType;
  /// One for each word.
  SmallVector<Value, 2> buffers;

private:
  bool isPacked() const { return keyType != wordType; }
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SORT_ITEMS_H
