//===- FrozenMemory.h - Copies that nothing can write to --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_FROZENMEMORY_H
#define TAZZA_PYTHON_FROZENMEMORY_H

#include "Errors.h"

#include <memory>
#include <span>

namespace tazza::python {

/// Memory that is written once. Arrays, guards and compiled code share it. It
/// holds no Python object, so any thread can drop it, with or without the GIL.
class FrozenMemory {
public:
  explicit FrozenMemory(size_t size);

  /// The memory that a NumPy array views, if it is of this kind.
  static const FrozenMemory *of(nb::handle array);

  char *getData() const { return bytes.get(); }
  size_t getSize() const { return size; }

  /// A read-only, row-major NumPy array that starts `offset` bytes in.
  nb::object view(nb::handle dtype, std::span<const int64_t> sizes,
                  size_t offset = 0) const;

private:
  std::shared_ptr<char> bytes;
  size_t size;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_FROZENMEMORY_H
