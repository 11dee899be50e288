//===- Inputs.h - A call's arguments as tensors -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_INPUTS_H
#define TAZZA_PYTHON_INPUTS_H

#include "Leaves.h"

namespace tazza::python {

/// The tensors that a compiled function is given, with their memory.
class Inputs {
public:
  Inputs(const tazza_function &function, Place place, Leaves &leaves);

  /// Appends an array, with its axes in `order`, or a number.
  void add(const Leaves::Leaf &leaf, AxisOrder order);
  void addScalar(tazza_dtype dtype, uint64_t bits);

  const tazza_tensor *getTensors() const { return tensors.data(); }
  /// The arrays that compiled code reads, and those that `writeBack` writes.
  std::span<const ArrayView *const> getViews() const { return views; }

  /// Brings the arguments up to date of which compiled code wrote a copy.
  void writeBack() const;

private:
  struct WrittenCopy {
    const ArrayView *argument;
    AxisOrder order;
    const ArrayView *copy;
  };

  void addArray(const ArrayView &view, AxisOrder order);
  /// Whether the function wants the next argument in a device's memory.
  bool wantsDevice() const;
  /// Appends a tensor of rank 0 that is on the host, wherever it is wanted.
  void addFromHost(const tazza_tensor &tensor);

  const tazza_function &function;
  Place place;
  Leaves &leaves;
  std::pmr::vector<tazza_tensor> tensors;
  std::pmr::vector<const ArrayView *> views;
  std::pmr::vector<WrittenCopy> writtenCopies;
  /// Reserved in full, so that its elements never move.
  std::pmr::vector<uint64_t> scalars;
};

/// Refuses an array that a function cannot write. `name` is for the message.
void requireWritable(const ArrayView &view, const char *name);

/// A dense, row-major copy of `view` with its axes in `order`, made at `place`.
nb::object makeDense(const ArrayView &view, AxisOrder order, Place place);

} // namespace tazza::python

#endif // TAZZA_PYTHON_INPUTS_H
