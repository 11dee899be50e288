//===- Npy.h - Reading and writing NumPy's .npy files -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_NPY_NPY_H
#define TAZZA_TOOLS_NPY_NPY_H

#include "tazza/abi.h"

#include <cstdio>
#include <string_view>
#include <vector>

namespace tazza::tools::npy {

/// A dense, row-major array in this machine's byte order.
struct Array {
  tazza_dtype dtype = TAZZA_BOOL;
  std::vector<int64_t> shape;
  std::vector<char> data;

  /// Returns a view, valid until `data` is resized or destroyed.
  tazza_tensor asTensor();
};

/// Reads the next array of a stream: format 1.0, 2.0 or 3.0, in either axis
/// order and either byte order. Throws an Error that starts with `name`.
Array read(std::FILE *file, std::string_view name);

/// Writes a dense, row-major tensor in format 1.0, and flushes the stream.
/// Throws an Error that starts with `name`.
void write(std::FILE *file, std::string_view name, const tazza_tensor &tensor);

} // namespace tazza::tools::npy

#endif // TAZZA_TOOLS_NPY_NPY_H
