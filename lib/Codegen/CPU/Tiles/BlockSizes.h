//===- BlockSizes.h - Fits a contraction's blocks to the cache --*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_BLOCKSIZES_H
#define TAZZA_CODEGEN_CPU_TILES_BLOCKSIZES_H

#include "Codegen/CPU/Tiles/TileCosts.h"

namespace mlir::tazza {

/// The height of tiles for dynamic rows that turn out to be few.
inline constexpr int64_t kLowRows = 2;

/// Completes a plan that has its tile and its feeds.
void chooseBlocks(const TileTarget &target, TilePlan &plan);
/// Does so for Winograd's method instead, if its transforms repay.
bool chooseWinograd(const TileTarget &target, TilePlan &direct);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_BLOCKSIZES_H
