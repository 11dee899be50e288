//===- PerAxis.h - The options of sliding windows ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_PERAXIS_H
#define TAZZA_DIALECT_PERAXIS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Requires that `list`, if given, has a number for each axis, from `least` to
/// what fits in 32 bits.
inline void requirePerAxis(ShapeRule &rule, StringRef name,
                           std::optional<ArrayRef<int64_t>> list,
                           int64_t numAxes, int64_t least) {
  if (!list)
    return;
  auto isInRange = [&](int64_t n) { return least <= n && n <= INT32_MAX; };
  rule.require(
      std::ssize(*list) == numAxes,
      {"needs {} for each of {} axes, not {}", name, numAxes, Shape(*list)});
  rule.require(
      llvm::all_of(*list, isInRange),
      {"needs {} from {} to 2^31 - 1, not {}", name, least, Shape(*list)});
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_PERAXIS_H
