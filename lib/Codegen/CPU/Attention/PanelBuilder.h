//===- PanelBuilder.h - Attention on a panel of queries ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A panel is as many queries as a tile of registers is wide. Whatever belongs
// to it is kept transposed, with a lane for each query. Maxima and sums over
// the keys then take no shuffle, and keys and values are broadcast from where
// they lie, with no packing.

#ifndef TAZZA_CODEGEN_CPU_ATTENTION_PANELBUILDER_H
#define TAZZA_CODEGEN_CPU_ATTENTION_PANELBUILDER_H

#include "Codegen/CPU/Attention/AttentionBuilder.h"

namespace mlir::tazza {

class PanelBuilder : public AttentionBuilder {
protected:
  struct Panel {
    /// Its place among those of a block.
    Size number;
    Size plane;
    Span queries;
    /// The row of its first query, counting through all planes.
    Size row;
  };

  /// Sums, for each row, over terms that multiply an element by some vectors.
  struct Product {
    Size numRows, numTerms;
    Place elements;
    Size rowStride, termStride;
    Place vectors;
    Size vectorStride;
    int64_t numVectors;
  };
  /// Takes a vector of sums, with its row and its first column.
  using Finish = function_ref<void(Value, Size, int64_t)>;

  PanelBuilder(AttentionKernelOp kernel, AttentionScheduleAttr schedule);

  /// The queries of a block, which is some panels. Blocks are numbered from
  /// both ends in turn, which evens out the work under a causal mask.
  Span getBlock(Size number);
  void forEachPanel(Size plane, Span block,
                    function_ref<void(const Panel &)> body);
  /// Runs through the keys that some query of the block may see.
  void forEachKeyBlock(Span block, function_ref<void(Span)> body);

  /// Room for `width` rows for each panel of a block, and one panel's part.
  Place reservePanels(Size width);
  Place getPart(Place panels, Size width, const Panel &panel);
  /// The same for one row.
  Place reservePanels() { return reserve(blockLength); }
  Place getPart(Place panels, const Panel &panel) {
    return getRow(panels, panel.number);
  }
  Place getRow(Place panel, Size row) {
    return advance(panel, row, panelWidth);
  }

  /// These two transpose between the panel's rows of a tensor and its part.
  void pack(Place tensor, Size width, const Panel &panel, Place panels,
            double factor = 1);
  void unpack(Place panels, Size width, const Panel &panel, Place tensor,
              Place factors);

  /// Stores in `products` those of the keys' rows with each packed query.
  void multiplyPairs(Place keys, Size count, Place packed, Size width,
                     Place products);
  /// Sums the keys' rows, times `weights`, for each query. Here and below,
  /// hidden pairs are left out if `isCareful`, and else multiplied by zero.
  void sumOverKeys(Place keys, Size count, Size width, Place weights,
                   Size isCareful, Finish finish);
  /// Adds to each key's `sums` the queries' `rows` times `weights`.
  void addOverQueries(Place rows, Size numRows, Size width, Place weights,
                      Size count, Size isCareful, Place sums);
  /// What `addOverQueries` needs a width to be padded to.
  Size padToTiles(Size width);

  /// Whether the first queries of `block` may have some of these keys hidden.
  Size isMasked(Span block, Span keys);
  /// Runs `body` on the number of keys, with their scores in `scores`, unless
  /// the panel sees none of them and `isNeeded` is false.
  void withScores(const Panel &panel, Span keys, Place packed, Size isNeeded,
                  function_ref<void(Size)> body);
  /// The first of these keys' rows.
  Size getKeyRow(Size plane, Span keys);

  /// Passes over the scores take the rows of so many keys as one vector.
  int64_t panelWidth, keysPerStep, stepWidth;
  int64_t blockLength;
  Size numBlocks;
  /// These hold a row for each key of a block, and room for a last step.
  int64_t pairsSize;
  Place scores, marks;

private:
  Span getSpan(Size begin, int64_t most, Size end, Size whole);
  /// Calls `body` for each square of the panel, with the offsets of its rows.
  void forEachSquare(Size numRows, Size width, Size stride,
                     function_ref<void(ArrayRef<Size>, Size, Size)> body);
  void transposeRows(Place rows, Size numRows, Size width, Size stride,
                     Place packed, double factor);
  LaneMask maskRow(Size width, Size stride, Size at);
  /// Fills `marks`, and says whether any pair is visible.
  Size markPairs(const Panel &panel, Span keys);

  int64_t countTileVectors(Size width);
  void multiplyTile(const Product &product, Size first, int64_t height,
                    bool mayOverhang, Finish finish);
  void multiply(const Product &product, Finish finish);
  /// `getMarks` takes a row, a term and a column.
  void multiplyVisible(const Product &product,
                       function_ref<Value(Size, Size, int64_t)> getMarks,
                       Finish finish);

  /// The marks with a row for each query, if they differ among the queries.
  std::optional<Place> stagedMarks;
  int64_t stagedStride;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_ATTENTION_PANELBUILDER_H
