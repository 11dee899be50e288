//===- Transposes.cpp - Transposes in registers ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/Transposes.h"

#include "Codegen/CPU/Emit/Lanes.h"
#include "Dispatch/Buffers.h"

using namespace mlir;
using namespace mlir::tazza;

/// Transposes the squares that `count` rows make, `stride` rows apart, of units
/// of `unit` lanes. Each round zips pairs of rows, as vector units do at once.
static void transposeSquares(ImplicitLocOpBuilder &b,
                             MutableArrayRef<Value> rows, int64_t first,
                             int64_t stride, int64_t count, int64_t unit) {
  int64_t width = std::ssize(rows), span = count * unit;
  auto zip = [&](Value even, Value odd, int64_t half) {
    LaneOffsets picks;
    for (int64_t lane : llvm::seq(width)) {
      int64_t place = lane % span / unit;
      picks.push_back(place % 2 * width + lane / span * span + half * span / 2 +
                      place / 2 * unit + lane % unit);
    }
    return shuffle(b, picks, even, odd);
  };
  for (int64_t done = 1; done < count; done *= 2) {
    SmallVector<Value> before(rows);
    for (int64_t row : llvm::seq(count))
      rows[first + row * stride] =
          zip(before[first + row / 2 * stride],
              before[first + (row + count) / 2 * stride], row % 2);
  }
}

/// First within the 128-bit parts of the rows, where shuffles are cheapest, and
/// then between them.
void tazza::transposeSquare(ImplicitLocOpBuilder &b,
                            MutableArrayRef<Value> rows) {
  int64_t width = std::ssize(rows);
  int64_t part = std::min(width, 16 / getElementBytes(rows.front()));
  for (int64_t first = 0; first < width; first += part)
    transposeSquares(b, rows, first, 1, part, 1);
  for (int64_t first : llvm::seq(part))
    transposeSquares(b, rows, first, part, width / part, part);
}
