//===- TileShapes.cpp - Fits tiles to the registers -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Tiles/TileShapes.h"

#include "Codegen/CPU/LaneAccess.h"

using namespace mlir;
using namespace mlir::tazza;

/// Each row takes a register for its address. One more is worth sparing a
/// strip.
static constexpr int64_t kMaxTileRows = 8;
static constexpr int64_t kMaxTileVectors = 8;
/// What dynamic sizes are assumed to be. Networks mostly have multiples of 64.
static constexpr int64_t kTypicalRows = 840, kTypicalColumns = 128;

Strips::Strips(SizeBuilder &math, Size numRows, int64_t maxHeight) {
  Size count = math.ceilDiv(numRows, maxHeight);
  if (numRows.getConstant()) {
    int64_t tall = math.ceilDiv(numRows, count).getStatic();
    heights = {tall, tall - 1};
  } else {
    heights = {maxHeight, 2 * maxHeight / 3};
  }
  Size excess = math.sub(math.mul(count, heights[0]), numRows);
  Size numShort =
      heights[1] == 0
          ? 0
          : math.min(count, math.div(excess, heights[0] - heights[1]));
  counts = {math.sub(count, numShort), numShort};
}

/// The cycles that one term of a tile takes. CPUs do about two products and two
/// loads in each, and the next term waits four.
static double estimateStep(const TileTarget &target, const TileProblem &problem,
                           int64_t numLanes, int64_t rows, int64_t vectors) {
  constexpr double kLatency = 4, kBytesPerCycle = 24, kOverhead = 0.25;
  int64_t products = rows * vectors * (target.hasFMA ? 1 : 2);
  int64_t loads = rows;
  if (problem.groupSize)
    loads *= llvm::divideCeil(vectors * numLanes,
                              std::max(*problem.groupSize, numLanes));
  loads += vectors;
  auto bytes = static_cast<double>(vectors * numLanes * problem.elementBytes);
  // Even loads that find a slot get in the way a little.
  return std::max({static_cast<double>(std::max(products, loads)) / 2, kLatency,
                   bytes / kBytesPerCycle}) +
         kOverhead + static_cast<double>(loads) / 32;
}

double tazza::estimateTileCycles(const TileTarget &target,
                                 const TileProblem &problem,
                                 const TileShape &shape) {
  int64_t rows = problem.numRows.getConstant().value_or(kTypicalRows);
  int64_t columns = problem.numColumns.getConstant().value_or(kTypicalColumns);
  int64_t vectors = llvm::divideCeilSigned(columns, shape.numLanes);
  double numWhole =
      static_cast<double>(vectors) / static_cast<double>(shape.numVectors);
  if (problem.numColumns.isKnown())
    numWhole = std::floor(numWhole);
  SizeBuilder constants;
  Strips strips(constants, rows, shape.numRows);
  double cycles = 0;
  for (auto [height, count] : llvm::zip_equal(strips.heights, strips.counts)) {
    double perStrip = numWhole * estimateStep(target, problem, shape.numLanes,
                                              height, shape.numVectors);
    // A dynamic tail is taken a vector at a time.
    if (!problem.numColumns.isKnown())
      perStrip += estimateStep(target, problem, shape.numLanes, height, 1) *
                  static_cast<double>(shape.numVectors - 1) / 4;
    else if (int64_t rest = vectors % shape.numVectors)
      perStrip += estimateStep(target, problem, shape.numLanes, height, rest);
    cycles += perStrip * static_cast<double>(count.getStatic());
  }
  return cycles / static_cast<double>(rows) / static_cast<double>(columns);
}

TileShape tazza::chooseTileShape(const TileTarget &target,
                                 const TileProblem &problem) {
  /// For a tile that ends within a cache line, and so within a panel.
  constexpr double kRaggedPenalty = 1.05;
  int64_t lanes = target.countLanes(problem.elementBytes);
  int64_t columns = problem.numColumns.getConstant().value_or(INT32_MAX);
  lanes = std::min<int64_t>(lanes, llvm::PowerOf2Ceil(columns));
  int64_t group = problem.groupSize.value_or(1);
  // The others hold a broadcast element, and perhaps a product.
  int64_t registers = target.numRegisters - (target.hasFMA ? 1 : 2);
  // Each sum then has a vector beside it, which several steps take lanes from.
  int64_t perSum = group > 1 && group < lanes ? 2 : 1;

  int64_t mostRows = kMaxTileRows + problem.numRows.is(kMaxTileRows + 1);
  TileShape best{lanes, 1, 1, std::numeric_limits<double>::infinity()};
  for (int64_t vectors = 1; vectors <= kMaxTileVectors && vectors < registers &&
                            (vectors - 1) * lanes < columns;
       ++vectors) {
    // A single row multiplies each vector as it loads it.
    int64_t rows =
        std::clamp<int64_t>((registers / vectors - 1) / perSum, 1, mostRows);
    TileShape shape{
        lanes, std::min(rows, problem.numRows.getConstant().value_or(rows)),
        vectors};
    shape.cycles = estimateTileCycles(target, problem, shape);
    if (vectors * lanes < columns &&
        vectors * lanes * problem.elementBytes % kCacheLineBytes != 0)
      shape.cycles *= kRaggedPenalty;
    if (vectors * lanes % group == 0 && shape.cycles < best.cycles)
      best = shape;
  }
  return best;
}
