//===- Philox.h - The Philox4x32-10 generator -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_MATH_PHILOX_H
#define TAZZA_CODEGEN_MATH_PHILOX_H

#include "tazza/Dialect/Ops.h"

#include <array>

namespace mlir::tazza {

inline constexpr int64_t kWordsPerBlock = 4;

/// What selects a stream of words. The first two are of type i64. For a vector
/// of single blocks or words, they may be vectors too.
struct PhiloxStream {
  bool operator==(const PhiloxStream &) const = default;

  Value seed;
  Value stream;
  uint64_t draw;
};

/// The four words, as i32, of block number `block`: an i64, or a vector of
/// them.
std::array<Value, 4> emitPhiloxBlock(ImplicitLocOpBuilder &b,
                                     const PhiloxStream &stream, Value block);

/// The words of `numBlocks` blocks in order, as a vector of i32. That count is
/// a power of two from 2 on, and divides `first`, an i64. Unless `unroll` is
/// set, the rounds are a loop, which is a little slower and far less code.
Value emitPhiloxBatch(ImplicitLocOpBuilder &b, const PhiloxStream &stream,
                      Value first, int64_t numBlocks, bool unroll);

/// The word at `position`: an index, or a vector of them. Each takes a block.
Value emitPhiloxWord(ImplicitLocOpBuilder &b, const PhiloxStream &stream,
                     Value position);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_MATH_PHILOX_H
