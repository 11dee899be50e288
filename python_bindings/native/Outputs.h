//===- Outputs.h - Where a call's results go --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_OUTPUTS_H
#define TAZZA_PYTHON_OUTPUTS_H

#include "Leaves.h"
#include "Streams.h"

#include <optional>

namespace tazza::python {

/// What a result becomes in Python. The last two have rank 0. Only NumPy has
/// scalars, so elsewhere the second is an array.
enum class Form { Array, NumPyScalar, PythonScalar };

struct Output {
  Form form;
  /// The order of its axes in memory, in which compiled code returns them.
  AxisOrder order;
  /// If there is one, compiled code returns nothing for it, but leaves it in
  /// the argument of this number.
  std::optional<size_t> leaf = std::nullopt;
};

/// The arrays that receive one call's results: new ones, or those of `out=`.
class Outputs {
public:
  /// New arrays are of the library of `model`, which may be null.
  Outputs(Leaves &leaves, Place place, const ArrayView *model,
          std::span<const Output> outputs);

  /// Points each of `tensors`, which are the outputs without a leaf, at memory
  /// that overlaps none of `inputs`. If `out=` does not fit them, this throws.
  void provide(std::span<tazza_tensor> tensors,
               std::span<const ArrayView *const> inputs, StreamJoin &streams);

  /// Returns the finished result `number`, having put it where it belongs.
  nb::object deliver(size_t number) const;

  /// Whether compiled code is to write any array of `out=` itself.
  bool writesInPlace() const;

private:
  /// Chooses the buffer of a result, whose axes are in their own positions.
  void addBuffer(const tazza_tensor &tensor,
                 std::span<const ArrayView *const> inputs, StreamJoin &streams);
  void addUpdated(const ArrayView &argument);
  void checkTarget(size_t number, const tazza_tensor &tensor) const;
  bool canWriteInPlace(size_t number,
                       std::span<const ArrayView *const> inputs) const;
  /// The array whose library makes the buffer of a result, if any does.
  const ArrayView *getMaker(size_t number) const;
  const ArrayView &allocate(const ArrayView *maker, const tazza_tensor &tensor);

  Leaves &leaves;
  Place place;
  const ArrayView *model;
  std::span<const Output> outputs;
  std::span<const ArrayView *const> targets;
  /// The arrays that compiled code writes.
  std::pmr::vector<const ArrayView *> buffers;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_OUTPUTS_H
