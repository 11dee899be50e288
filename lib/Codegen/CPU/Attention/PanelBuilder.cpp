//===- PanelBuilder.cpp - Attention on a panel of queries -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Attention/PanelBuilder.h"

#include "Codegen/CPU/Emit/Transposes.h"
#include "Codegen/CPU/Tiles/RegisterTile.h"
#include "Codegen/CPU/Tiles/TileShapes.h"

using namespace mlir;
using namespace mlir::tazza;

/// So many registers a step hide the latency of an exponential.
static constexpr int64_t kRegistersPerStep = 4;
/// The height of the tiles for a number of rows that is known only at run time.
static constexpr int64_t kLastTileRows = 4;

PanelBuilder::PanelBuilder(AttentionKernelOp kernel,
                           AttentionScheduleAttr schedule)
    : AttentionBuilder(kernel, schedule),
      panelWidth(schedule.getVectors() * numLanes),
      keysPerStep(
          llvm::divideCeilSigned(kRegistersPerStep, schedule.getVectors())),
      stepWidth(keysPerStep * panelWidth),
      blockLength(schedule.getPanels() * panelWidth),
      numBlocks(math.ceilDiv(numQueries, blockLength)),
      stagedStride(llvm::alignTo(schedule.getKeys(), numLanes)) {
  pairsSize = (stagedStride + keysPerStep) * panelWidth;
  scores = reserve(pairsSize);
  if (hasMasks || kernel.getCausal())
    marks = reserve(pairsSize);
  if (!kernel.getBody()->getArguments().end()[-2].use_empty())
    stagedMarks = reserve(stagedStride * panelWidth);
}

//===----------------------------------------------------------------------===//
// Blocks and panels
//===----------------------------------------------------------------------===//

/// At most `most` steps, up to `end`. That is `whole` or a multiple of `most`.
Span PanelBuilder::getSpan(Size begin, int64_t most, Size end, Size whole) {
  if (SizeBuilder().rem(whole, most).is(0))
    return {begin, most};
  return {begin, math.min(math.sub(end, begin), most)};
}

Span PanelBuilder::getBlock(Size number) {
  if (numBlocks.is(1))
    return {0, numQueries};
  if (kernel.getCausal()) {
    Size half = math.div(number, 2);
    number = math.select(math.equal(math.rem(number, 2), 0),
                         math.sub(math.sub(numBlocks, 1), half), half);
  }
  return getSpan(math.mul(number, blockLength), blockLength, numQueries,
                 numQueries);
}

void PanelBuilder::forEachPanel(Size plane, Span block,
                                function_ref<void(const Panel &)> body) {
  Size end = math.add(block.begin, block.length);
  Size count =
      math.min(math.ceilDiv(block.length, panelWidth), schedule.getPanels());
  repeat(0, count, 1, [&](Size number) {
    Size first = math.add(block.begin, math.mul(number, panelWidth));
    body({number, plane, getSpan(first, panelWidth, end, numQueries),
          math.add(math.mul(plane, numQueries), first)});
  });
}

void PanelBuilder::forEachKeyBlock(Span block, function_ref<void(Span)> body) {
  Size end = numKeys;
  if (kernel.getCausal())
    end = math.min(end, math.add(block.begin, block.length));
  int64_t most = schedule.getKeys();
  repeat(0, end, most,
         [&](Size first) { body(getSpan(first, most, end, end)); });
}

Size PanelBuilder::getKeyRow(Size plane, Span keys) {
  Size keyPlane = math.div(plane, math.max(groupSize, 1));
  return math.add(math.mul(keyPlane, numKeys), keys.begin);
}

PanelBuilder::Place PanelBuilder::reservePanels(Size width) {
  return reserve(math.mul(roundUp(width, numLanes), blockLength));
}

PanelBuilder::Place PanelBuilder::getPart(Place panels, Size width,
                                          const Panel &panel) {
  return getRow(panels, math.mul(panel.number, roundUp(width, numLanes)));
}

//===----------------------------------------------------------------------===//
// Transposes
//===----------------------------------------------------------------------===//

// Lanes past the last row stand for that row again.
void PanelBuilder::forEachSquare(
    Size numRows, Size width, Size stride,
    function_ref<void(ArrayRef<Size>, Size, Size)> body) {
  repeat(0, panelWidth, numLanes, [&](Size column) {
    Shape offsets;
    for (int64_t lane : llvm::seq(numLanes)) {
      Size row = math.add(column, lane);
      if (!numRows.is(panelWidth))
        row = math.min(row, math.sub(numRows, 1));
      offsets.push_back(math.mul(row, stride));
    }
    repeat(0, width, numLanes, [&](Size at) { body(offsets, column, at); });
  });
}

LaneMask PanelBuilder::maskRow(Size width, Size stride, Size at) {
  if (SizeBuilder().rem(stride, numLanes).is(0))
    return {};
  return lanes.getPrefixMask(math.sub(width, at));
}

void PanelBuilder::transposeRows(Place rows, Size numRows, Size width,
                                 Size stride, Place packed, double factor) {
  forEachSquare(
      numRows, width, stride,
      [&](ArrayRef<Size> offsets, Size column, Size at) {
        LaneMask mask = maskRow(width, stride, at);
        Place from = resolve(advance(rows, at));
        Place to = resolve(advance(getRow(packed, at), column));
        Values square = llvm::map_to_vector(offsets, [&](Size offset) {
          Value row = load(advance(from, offset), numLanes, mask);
          return factor == 1 ? row : floats.mul(row, splat(factor, numLanes));
        });
        transposeSquare(b, square);
        for (int64_t row : llvm::seq(numLanes))
          store(square[row], getRow(to, row));
      });
}

void PanelBuilder::pack(Place tensor, Size width, const Panel &panel,
                        Place panels, double factor) {
  transposeRows(advance(tensor, panel.row, width), panel.queries.length, width,
                width, getPart(panels, width, panel), factor);
}

void PanelBuilder::unpack(Place panels, Size width, const Panel &panel,
                          Place tensor, Place factors) {
  Place packed = getPart(panels, width, panel);
  Place rows = advance(tensor, panel.row, width);
  // Lanes that stand for the last row again go first, and are overwritten.
  forEachSquare(
      panel.queries.length, width, width,
      [&](ArrayRef<Size> offsets, Size column, Size at) {
        when(panel.queries.length.is(panelWidth)
                 ? Size(1)
                 : math.less(column, panel.queries.length),
             [&] {
               Value factor = load(advance(factors, column), numLanes);
               Place from = resolve(advance(getRow(packed, at), column));
               Values square;
               for (int64_t row : llvm::seq(numLanes))
                 square.push_back(
                     floats.mul(load(getRow(from, row), numLanes), factor));
               transposeSquare(b, square);
               LaneMask mask = maskRow(width, width, at);
               Place to = advance(rows, at);
               for (int64_t lane : llvm::reverse(llvm::seq(numLanes)))
                 store(square[lane], advance(to, offsets[lane]), mask);
             });
      });
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

void PanelBuilder::multiplyTile(const Product &product, Size first,
                                int64_t height, bool mayOverhang,
                                Finish finish) {
  Place elements = resolve(advance(product.elements, first, product.rowStride));
  Place vectors = resolve(product.vectors);
  RegisterTile tile;
  tile.rowMemory = elements.memory;
  tile.vectorMemory = vectors.memory;
  tile.numLanes = numLanes;
  tile.usesFMA = schedule.getFma();
  Size numLeft = math.sub(product.numRows, first);
  for (int64_t row : llvm::seq(height)) {
    Size read = mayOverhang && row > 0 ? math.min(row, math.sub(numLeft, 1))
                                       : Size(row);
    tile.rows.push_back(advance(elements, read, product.rowStride).offset);
  }
  for (int64_t number : llvm::seq(product.numVectors))
    tile.columns.push_back({advance(vectors, number, numLanes).offset});
  Values sums = tile.multiply(
      *this, {{product.numTerms, product.termStride, product.vectorStride}});
  for (int64_t row : llvm::seq(height))
    when(mayOverhang && row > 0 ? math.less(row, numLeft) : Size(1), [&] {
      for (int64_t number : llvm::seq(product.numVectors))
        finish(sums[row * product.numVectors + number], math.add(first, row),
               number * numLanes);
    });
}

void PanelBuilder::multiply(const Product &product, Finish finish) {
  auto run = [&](Size first, Size count, int64_t height, bool mayOverhang) {
    repeat(first, count, height, [&](Size row) {
      multiplyTile(product, row, height, mayOverhang, finish);
    });
  };
  int64_t most = schedule.getRows();
  std::optional<int64_t> count = product.numRows.getConstant();
  if (!count) {
    Size rest = math.rem(product.numRows, most);
    Size whole = math.sub(product.numRows, rest);
    run(0, whole, most, /*mayOverhang=*/false);
    run(whole, rest, std::min(most, kLastTileRows), /*mayOverhang=*/true);
  } else if (*count > 0) {
    Strips strips(math, product.numRows, most);
    auto [tall, low] = strips.heights;
    int64_t inTall = strips.counts[0].getStatic() * tall;
    run(0, inTall, tall, /*mayOverhang=*/false);
    if (inTall < *count)
      run(inTall, *count - inTall, low, /*mayOverhang=*/false);
  }
}

// The terms come in the order of a tile's, so the bits are the same too.
void PanelBuilder::multiplyVisible(
    const Product &product, function_ref<Value(Size, Size, int64_t)> getMarks,
    Finish finish) {
  Values zeros(product.numVectors, splat(0, numLanes));
  repeat(0, product.numRows, 1, [&](Size row) {
    Place elements = advance(product.elements, row, product.rowStride);
    Values sums = repeat(
        0, product.numTerms, 1, zeros, [&](Size term, ValueRange before) {
          Value element = lanes.splat(
              loadScalar(advance(elements, term, product.termStride)));
          Place vectors = advance(product.vectors, term, product.vectorStride);
          Values after(before);
          for (int64_t number : llvm::seq(product.numVectors)) {
            Value factor = load(advance(vectors, number, numLanes), numLanes);
            Value isKept = isVisible(getMarks(row, term, number * numLanes));
            Value &sum = after[number];
            sum = floats.select(isKept, mulAdd(element, factor, sum), sum);
          }
          return after;
        });
    for (int64_t number : llvm::seq(product.numVectors))
      finish(sums[number], row, number * numLanes);
  });
}

void PanelBuilder::multiplyPairs(Place keys, Size count, Place packed,
                                 Size width, Place products) {
  multiply({count, width, keys, /*rowStride=*/width, /*termStride=*/1, packed,
            panelWidth, schedule.getVectors()},
           [&](Value sum, Size key, int64_t column) {
             store(sum, advance(getRow(products, key), column));
           });
}

void PanelBuilder::sumOverKeys(Place keys, Size count, Size width,
                               Place weights, Size isCareful, Finish finish) {
  Product product{width,
                  count,
                  keys,
                  /*rowStride=*/1,
                  /*termStride=*/width,
                  weights,
                  panelWidth,
                  schedule.getVectors()};
  auto getMarks = [&](Size, Size key, int64_t column) {
    return load(advance(getRow(marks, key), column), numLanes);
  };
  when(
      isCareful, [&] { multiplyVisible(product, getMarks, finish); },
      [&] { multiply(product, finish); });
}

int64_t PanelBuilder::countTileVectors(Size width) {
  int64_t most = schedule.getVectors();
  if (!width.getConstant() || width.is(0))
    return most;
  int64_t count = llvm::divideCeilSigned(width.getStatic(), numLanes);
  return llvm::divideCeilSigned(count, llvm::divideCeilSigned(count, most));
}

Size PanelBuilder::padToTiles(Size width) {
  return roundUp(width, countTileVectors(width) * numLanes);
}

void PanelBuilder::addOverQueries(Place rows, Size numRows, Size width,
                                  Place weights, Size count, Size isCareful,
                                  Place sums) {
  int64_t numVectors = countTileVectors(width);
  Size stride = padToTiles(width);
  repeat(0, stride, numVectors * numLanes, [&](Size at) {
    Product product{count,
                    numRows,
                    weights,
                    /*rowStride=*/panelWidth,
                    /*termStride=*/1,
                    advance(rows, at),
                    stride,
                    numVectors};
    auto getMarks = [&](Size key, Size query, int64_t) {
      return lanes.splat(loadScalar(advance(getRow(marks, key), query)));
    };
    auto finish = [&](Value sum, Size key, int64_t column) {
      Place total = advance(advance(advance(sums, at), key, stride), column);
      store(floats.add(load(total, numLanes), sum), total);
    };
    when(
        isCareful, [&] { multiplyVisible(product, getMarks, finish); },
        [&] { multiply(product, finish); });
  });
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

Size PanelBuilder::isMasked(Span block, Span keys) {
  if (hasMasks || !kernel.getCausal())
    return hasMasks;
  return math.less(math.add(block.begin, 1), math.add(keys.begin, keys.length));
}

Size PanelBuilder::markPairs(const Panel &panel, Span keys) {
  // A mask lies along its keys, and so is read that way and then transposed.
  if (stagedMarks) {
    repeat(0, panel.queries.length, 1, [&](Size row) {
      Size query = math.add(panel.queries.begin, row);
      forEachVector(keys.length, [&](Size at, LaneMask mask) {
        Lanes indices = lanes.count(math.add(keys.begin, at));
        store(evaluateMarks(panel.plane, query, indices, numLanes, mask),
              advance(advance(*stagedMarks, row, stagedStride), at));
      });
    });
    transposeRows(*stagedMarks, panel.queries.length, keys.length, stagedStride,
                  marks, /*factor=*/1);
  }

  LaneBuilder wide(b, panelWidth);
  Value none = wide.zeros(b.getIntegerType(dtype.getWidth()));
  Values seen =
      repeat(0, keys.length, 1, none, [&](Size row, ValueRange before) {
        Lanes key = Lanes::uniform(math.materialize(math.add(keys.begin, row)));
        Value found;
        if (stagedMarks)
          found = load(getRow(marks, row), panelWidth);
        else if (hasMasks)
          found = evaluateMarks(panel.plane, /*query=*/0, key, panelWidth);
        else
          found = splat(0, panelWidth);
        if (kernel.getCausal())
          found = hideUnless(
              wide.toVector(wide.compare(arith::CmpIPredicate::sge,
                                         wide.count(panel.queries.begin), key)),
              found);
        if (!stagedMarks || kernel.getCausal())
          store(found, getRow(marks, row));
        return Values{arith::OrIOp::create(b, before[0], getVisibility(found))};
      });
  return isAnyBitSet(seen[0]);
}

void PanelBuilder::withScores(const Panel &panel, Span keys, Place packed,
                              Size isNeeded, function_ref<void(Size)> body) {
  Size isInReach = 1;
  if (kernel.getCausal()) {
    Size end = math.add(panel.queries.begin, panel.queries.length);
    keys.length = math.min(keys.length, math.sub(end, keys.begin));
    isInReach = math.less(0, keys.length);
  }
  when(isInReach, [&] {
    Size hasMarks = isMasked(panel.queries, keys), isSeen = 1;
    if (hasMasks)
      isSeen = math.either(isNeeded, markPairs(panel, keys));
    else
      when(hasMarks, [&] { markPairs(panel, keys); });
    when(isSeen, [&] {
      multiplyPairs(advance(k, getKeyRow(panel.plane, keys), keyWidth),
                    keys.length, getPart(packed, keyWidth, panel), keyWidth,
                    scores);
      when(hasMarks, [&] {
        repeat(0, keys.length, 1, [&](Size key) {
          Value products = load(getRow(scores, key), panelWidth);
          store(applyMarks(products, load(getRow(marks, key), panelWidth)),
                getRow(scores, key));
        });
      });
      body(keys.length);
    });
  });
}
