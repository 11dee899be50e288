//===- TileShapes.h - Fits tiles to the registers ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_TILESHAPES_H
#define TAZZA_CODEGEN_CPU_TILES_TILESHAPES_H

#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// What tiles need to know of a CPU.
struct TileTarget {
  int64_t countLanes(int64_t elementBytes) const {
    return vectorBits / 8 / elementBytes;
  }
  bool hasMasks(int64_t elementBytes) const {
    return vectorBits >= (elementBytes >= 4 ? 256 : 512);
  }
  /// Half of the second cache that such CPUs have at least.
  int64_t getCacheBytes() const {
    return (vectorBits == 512 ? 512 : 256) << 10;
  }

  unsigned vectorBits, numRegisters;
  bool hasFMA;
};

struct TileProblem {
  /// Unknown if dynamic.
  Size numRows, numColumns;
  int64_t elementBytes;
  /// How many columns share a broadcast element, unless all do.
  std::optional<int64_t> groupSize = {};
};

struct TileShape {
  int64_t numLanes, numRows, numVectors;
  /// For each product, with what tails waste.
  double cycles = 0;
};

double estimateTileCycles(const TileTarget &target, const TileProblem &problem,
                          const TileShape &shape);
TileShape chooseTileShape(const TileTarget &target, const TileProblem &problem);

/// Rows are covered by tiles of two heights, the tall ones first.
struct Strips {
  /// With a constant `numRows`, they cover it exactly. Otherwise the last may
  /// reach past it.
  Strips(SizeBuilder &math, Size numRows, int64_t maxHeight);

  std::array<int64_t, 2> heights;
  std::array<Size, 2> counts;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_TILESHAPES_H
