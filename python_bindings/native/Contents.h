//===- Contents.h - A record of an array's elements -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_CONTENTS_H
#define TAZZA_PYTHON_CONTENTS_H

#include "FrozenMemory.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace tazza::python {

/// A copy of the bytes of an array on the host, to tell later whether it was
/// written. Nothing cheaper can: any view of the memory may have done it.
class Contents {
public:
  /// Gives up on an array of over `maxBytes`. A broadcast axis counts once.
  static std::optional<Contents> record(nb::handle array, int64_t maxBytes);

  /// Whether `array` has the same dtype, layout and bits.
  bool matches(nb::handle array) const;
  int64_t countBytes() const { return bytes ? bytes->getSize() : 0; }

  /// Where the array's bytes lay, if they were all in a row, and else null.
  const char *getOrigin() const { return origin; }
  /// A frozen array on the copy, if `array` is a row-major NumPy array that
  /// lies within those bytes, and they have not changed. Otherwise None.
  nb::object findCopy(nb::handle array) const;

private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  /// Calls `visit` on the address of each run, until it returns false.
  template <typename Visit>
  bool forEachRun(const char *data, size_t axis, Visit &visit) const;

  nb::object dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  /// The elements are runs of adjacent bytes, one for each index of the axes.
  std::vector<Axis> axes;
  int64_t runLength = 0;
  std::optional<FrozenMemory> bytes;
  const char *origin = nullptr;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_CONTENTS_H
