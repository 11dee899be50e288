//===- TileCosts.h - Weighs plans for tiles ---------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_TILECOSTS_H
#define TAZZA_CODEGEN_CPU_TILES_TILECOSTS_H

#include "Codegen/CPU/Tiles/TilePlan.h"
#include "Codegen/CPU/Tiles/TileShapes.h"

namespace mlir::tazza {

/// Terms that are added in one chain. The error on terms of one sign grows with
/// this, and OpenBLAS has chains half as long at the least.
inline constexpr int64_t kBlockTerms = 320;

/// These take a typical size for a dynamic one.
double guessSteps(const TilePlan &plan, ArrayRef<unsigned> loops);
double guessRows(const TilePlan &plan);
/// How many points of the nest take each element of a staged copy, as far as
/// that is due to windows.
double guessOverlap(const TilePlan &plan, const Factor &factor);

/// The cycles for one product, with the copies that feed it.
double estimateCycles(const TileTarget &target, const TilePlan &plan);
/// The same for a reduction, which runs its vectors along the terms.
double estimateReduction(const TileTarget &target, const TilePlan &plan);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_TILECOSTS_H
