//===- Arrays.h - NumPy arrays as tensors -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_ARRAYS_H
#define TAZZA_PYTHON_ARRAYS_H

#include "NumPy.h"
#include "tazza/abi.h"

#include <cstdint>
#include <vector>

namespace tazza::python {

inline constexpr tazza_dtype kUnsupportedDType = -1;

/// Ignores the byte order.
tazza_dtype getDType(PyArrayObject *array);

/// An array's axes from the outermost in memory to the innermost.
class AxisOrder {
public:
  /// Row-major, at any rank.
  AxisOrder() = default;
  explicit AxisOrder(const std::vector<int> &axes);

  /// The order in which compiled code can read `array` in place. An array that
  /// has none will be copied, so it counts as row-major.
  static AxisOrder of(PyArrayObject *array);

  int operator[](int position) const {
    return (bits >> (kBitsPerAxis * position)) % TAZZA_MAX_RANK;
  }
  bool operator==(const AxisOrder &) const = default;
  uint64_t getBits() const { return bits; }

private:
  static constexpr int kBitsPerAxis = 4;
  static_assert(TAZZA_MAX_RANK == 1 << kBitsPerAxis);

  void set(int position, int axis);

  uint64_t bits = 0xfedcba9876543210;
};

/// Whether compiled code can use the memory of `array` as it is, for a tensor
/// whose axes are the array's in `order`.
bool isDense(PyArrayObject *array, AxisOrder order = {});

/// Describes an array, with its axes in `order`, as a row-major tensor. Returns
/// the owner of the tensor's memory: a copy, unless the array is dense.
nb::object describeArray(nb::handle object, AxisOrder order,
                         tazza_tensor &tensor);

/// Whether the address ranges that the two arrays span intersect.
bool mayOverlap(PyArrayObject *lhs, PyArrayObject *rhs);

} // namespace tazza::python

#endif // TAZZA_PYTHON_ARRAYS_H
