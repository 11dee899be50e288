//===- DType.h - Names and sizes of element types ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_DTYPE_H
#define TAZZA_RUNTIME_CORE_DTYPE_H

#include "tazza/abi.h"

namespace tazza::runtime {

struct DTypeInfo {
  const char *name;
  int32_t size;
};

/// Indexed by tazza_dtype.
inline constexpr DTypeInfo kDTypes[] = {
    {"bool", 1},    {"int8", 1},    {"int16", 2},    {"int32", 4},
    {"int64", 8},   {"uint8", 1},   {"uint16", 2},   {"uint32", 4},
    {"uint64", 8},  {"float16", 2}, {"bfloat16", 2}, {"float32", 4},
    {"float64", 8},
};
inline constexpr tazza_dtype kNumDTypes = sizeof(kDTypes) / sizeof(kDTypes[0]);
static_assert(kNumDTypes == TAZZA_FLOAT64 + 1);

inline constexpr int32_t kMaxDTypeSize = 8;

constexpr bool isDType(tazza_dtype dtype) {
  return dtype >= 0 && dtype < kNumDTypes;
}

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_DTYPE_H
