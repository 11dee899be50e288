//===- Lookahead.h - Fetches a contraction's next block ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_TILES_LOOKAHEAD_H
#define TAZZA_CODEGEN_CPU_TILES_LOOKAHEAD_H

#include "Codegen/CPU/Tiles/Feeds.h"
#include "Codegen/CPU/Tiles/RegisterTile.h"

namespace mlir::tazza {

/// Has the tiles of one block of terms fetch what the next will read, each a
/// share, so that memory is read while they compute. That is done for constant
/// panels, and for copies of a factor that has a short row for each term.
class Lookahead {
public:
  /// Builds at the start of block number `block`.
  Lookahead(BlockedNest &nest, FactorFeed &vectors, Size block);

  /// For the strip at the nest's position.
  void enterStrip();
  void addStreams(RegisterTile &tile, Size column);

private:
  void findPanels(FactorFeed &vectors, Size block);
  void findRows(const Factor &factor, int64_t maxLength);

  /// A stream for the first tile, and how much further each next one starts.
  struct Shared : FetchStream {
    Size share;
  };
  Shared divide(Value memory, Size offset, int64_t perTerm, Size numSharers);

  BlockedNest &nest;
  SizeBuilder &math;
  Size numTerms, firstRow, firstColumn, numStrips, tilesPerStrip, strip;
  /// The panels' offset counts from a tile's own, and strips share it.
  std::optional<Shared> panels;
  int64_t panelWidth = 0;
  SmallVector<Shared, 2> rows;
};

/// Has each tile's epilogue claim the lines that the next strip will write. The
/// workspace is reused, so another core's cache may hold them.
void fetchOutputsAhead(BlockedNest &nest);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_LOOKAHEAD_H
