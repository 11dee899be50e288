//===- ArrayView.h - The memory of any library's array ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_ARRAYVIEW_H
#define TAZZA_PYTHON_ARRAYVIEW_H

#include "tazza/abi.h"

#include <nanobind/nanobind.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tazza::python {

namespace nb = nanobind;

class Library;

/// The host's memory, or a CUDA device's as one stream sees it.
struct Place {
  static constexpr int32_t kHost = -1;

  bool isHost() const { return device == kHost; }
  /// As in "cuda:0".
  std::string getName() const;
  tazza_context getContext() const;

  int32_t device = kHost;
  /// Null is the legacy default stream.
  void *stream = nullptr;
};

struct ArrayView {
  /// Leaves the sizes and strides unset, where `= default` could zero them.
  ArrayView() {} // NOLINT(modernize-use-equals-default)

  /// Refuses a rank beyond the limit.
  void setRank(int64_t count);
  void setRowMajorStrides();
  /// Takes the dtype, sizes and strides of `tensor`.
  void setType(const tazza_tensor &tensor);
  std::span<const int64_t> getSizes() const { return {sizes, sizes + rank}; }
  std::span<const int64_t> getStrides() const {
    return {strides, strides + rank};
  }

  /// The array.
  nb::object object;
  /// What else keeps the memory alive, if anything.
  nb::object owner;
  /// Null for NumPy's arrays, buffers and Tazza's own.
  const Library *library = nullptr;
  /// Its stream is where the array is written, and where it will be freed.
  Place place;
  char *data = nullptr;
  tazza_dtype dtype = TAZZA_BOOL;
  int32_t rank = 0;
  bool isWritable = true;
  bool isByteSwapped = false;
  /// Whether PyTorch would differentiate what is computed from it.
  bool hasDerivative = false;
  int64_t sizes[TAZZA_MAX_RANK];
  /// In bytes.
  int64_t strides[TAZZA_MAX_RANK];
};

/// An array's axes from the outermost in memory to the innermost.
class AxisOrder {
public:
  /// Row-major, at any rank.
  AxisOrder() = default;
  explicit AxisOrder(const std::vector<int> &axes);

  /// The order in which compiled code can read `view` in place. An array that
  /// has none will be copied, so it counts as row-major.
  static AxisOrder of(const ArrayView &view);

  /// From the longest stride to the shortest, whether or not there are gaps. A
  /// broadcast view counts as row-major.
  static AxisOrder byStrides(const ArrayView &view);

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

/// Whether compiled code can use the memory of `view` as it is, for a tensor
/// whose axes are the view's in `order`.
bool isDense(const ArrayView &view, AxisOrder order = {});

/// The same elements, with their axes in `order`.
ArrayView permute(const ArrayView &view, AxisOrder order);

/// Describes a view that is dense in `order` as a row-major tensor.
void describe(const ArrayView &view, AxisOrder order, tazza_tensor &tensor);

/// The opposite of `describe`: the axes of a tensor that holds them in `order`
/// go back to their own positions, with their strides.
tazza_tensor restoreAxes(const tazza_tensor &stored, AxisOrder order);

int64_t countBytes(tazza_dtype dtype, std::span<const int64_t> sizes);

inline std::span<const int64_t> getSizes(const tazza_tensor &tensor) {
  return {tensor.sizes, tensor.sizes + tensor.rank};
}

inline std::span<const int64_t> getStrides(const tazza_tensor &tensor) {
  return {tensor.strides, tensor.strides + tensor.rank};
}

nb::tuple makeTuple(std::span<const int64_t> values);

} // namespace tazza::python

#endif // TAZZA_PYTHON_ARRAYVIEW_H
