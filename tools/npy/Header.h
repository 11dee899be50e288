//===- Header.h - The dictionary that heads a .npy file ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_NPY_HEADER_H
#define TAZZA_TOOLS_NPY_HEADER_H

#include "tazza/abi.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tazza::tools::npy {

struct Header {
  tazza_dtype dtype = TAZZA_BOOL;
  bool isByteSwapped = false;
  bool isFortranOrder = false;
  std::vector<int64_t> shape;
};

/// Parses text such as "{'descr': '<f4', 'fortran_order': False, 'shape': ()}".
/// Throws an Error if it is malformed, or describes what no tensor can hold.
Header parseHeader(std::string_view text);

/// Spells the header of a row-major array in this machine's byte order.
std::string formatHeader(tazza_dtype dtype, std::span<const int64_t> shape);

size_t getElementSize(tazza_dtype dtype);

} // namespace tazza::tools::npy

#endif // TAZZA_TOOLS_NPY_HEADER_H
