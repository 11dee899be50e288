//===- EmitGradient.cpp - The three gradients of attention ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// One pass computes the weights anew, and all three gradients from them. All
// queries add to those of the keys and values, so the queries that share a
// plane of keys are dealt to a few parts, each with sums of its own.

#include "Codegen/CPU/Attention/PanelBuilder.h"

#include "Dispatch/Buffers.h"

using namespace mlir;
using namespace mlir::tazza;

/// Few planes are split to make so many units. The bits depend on the split, so
/// it ignores the threads.
static constexpr int64_t kLeastGradientUnits = 16;

namespace {
class GradientEmitter : PanelBuilder {
public:
  GradientEmitter(AttentionKernelOp kernel, AttentionScheduleAttr schedule);

  void run();

private:
  /// The queries or the cotangents, and the gradient that sums their rows.
  struct Side {
    Place input, output;
    double factor;
    Size width, stride;
    /// A block's rows, transposed and not.
    Place packed, rows;
    /// A row for each key of each part.
    Place parts;
  };

  Side makeSide(unsigned input, unsigned output, Size width, double factor);
  Place getRows(const Side &side, const Panel &panel) {
    return advance(side.rows, math.mul(panel.number, panelWidth), side.stride);
  }
  void start(const Panel &panel);
  void findSlopes(const Panel &panel, Size count, Size hasMarks);
  void addKeys(Size unit, const Panel &panel, Span keys, Size count);
  void emitUnit(Size unit);
  void combineParts();

  Size numParts, numUnits;
  Side queries, cotangents;
  Place dq;
  /// The shift, the factor and the mean, in the inputs and for the panels.
  SmallVector<Place, 3> statistics, staged;
  Place sums, slopes, scales;
};
} // namespace

GradientEmitter::GradientEmitter(AttentionKernelOp kernel,
                                 AttentionScheduleAttr schedule)
    : PanelBuilder(kernel, schedule) {
  Size wanted = math.ceilDiv(kLeastGradientUnits, math.max(numKeyPlanes, 1));
  numParts = math.max(math.min(wanted, math.mul(groupSize, numBlocks)), 1);
  numUnits = math.mul(numKeyPlanes, numParts);
  queries =
      makeSide(AttentionKernelOp::Q, AttentionKernelOp::K, keyWidth, scale);
  cotangents =
      makeSide(AttentionKernelOp::DY, AttentionKernelOp::V, valueWidth, 1);
  dq = getStart(kernel.getOutputs()[AttentionKernelOp::Q]);
  for (Value input : kernel.getInputs().drop_front(AttentionKernelOp::Shift)) {
    statistics.push_back(getStart(input));
    staged.push_back(reservePanels());
  }
  sums = reservePanels(keyWidth);
  slopes = reserve(pairsSize);
  scales = reserve(panelWidth);
}

GradientEmitter::Side GradientEmitter::makeSide(unsigned input, unsigned output,
                                                Size width, double factor) {
  Size stride = padToTiles(width);
  return {
      getStart(kernel.getInputs()[input]),
      getStart(kernel.getOutputs()[output]),
      factor,
      width,
      stride,
      reservePanels(width),
      reserve(math.mul(stride, blockLength)),
      {allocateBuffer(b, math.product({numUnits, numKeys, stride}), dtype)}};
}

void GradientEmitter::start(const Panel &panel) {
  for (const Side &side : {queries, cotangents}) {
    pack(side.input, side.width, panel, side.packed, side.factor);
    if (side.stride != side.width)
      fill(getRows(side, panel), math.mul(side.stride, panelWidth), 0);
    repeat(0, panel.queries.length, 1, [&](Size row) {
      copyScaled(advance(side.input, math.add(panel.row, row), side.width),
                 advance(getRows(side, panel), row, side.stride), side.width,
                 side.factor);
    });
  }
  repeat(0, panelWidth, 1, [&](Size lane) {
    Size row = math.min(lane, math.sub(panel.queries.length, 1));
    for (auto [from, to] : llvm::zip_equal(statistics, staged))
      storeScalar(loadScalar(advance(from, math.add(panel.row, row))),
                  advance(getPart(to, panel), lane));
  });
  fill(getPart(sums, keyWidth, panel),
       math.mul(roundUp(keyWidth, numLanes), panelWidth), 0);
}

/// Turns `scores` into the weights, and `slopes` from the weights' gradient
/// into that of the scores.
void GradientEmitter::findSlopes(const Panel &panel, Size count,
                                 Size hasMarks) {
  for (int64_t row : llvm::seq(keysPerStep - 1))
    for (Place pairs : {scores, slopes})
      store(splat(0, panelWidth), getRow(pairs, math.add(count, row)));
  Values repeated = llvm::map_to_vector(staged, [&](Place place) {
    return concatenate(
        b, Values(keysPerStep, load(getPart(place, panel), panelWidth)));
  });
  Value shift = repeated[0], factor = repeated[1], mean = repeated[2];
  repeat(0, count, keysPerStep, [&](Size key) {
    Place weight = getRow(scores, key), slope = getRow(slopes, key);
    Value weights =
        floats.mul(getPower(load(weight, stepWidth), shift), factor);
    store(weights, weight);
    store(floats.mul(weights, floats.sub(load(slope, stepWidth), mean)), slope);
  });

  if (kernel.getFill() && !kernel.getMask())
    return;
  when(hasMarks, [&] {
    repeat(0, count, 1, [&](Size key) {
      Value isKept = isVisible(load(getRow(marks, key), panelWidth));
      auto clearHidden = [&](Place pairs) {
        Value found = load(getRow(pairs, key), panelWidth);
        store(floats.select(isKept, found, splat(0, panelWidth)),
              getRow(pairs, key));
      };
      clearHidden(slopes);
      if (kernel.mayLeaveOut())
        clearHidden(scores);
    });
  });
}

void GradientEmitter::addKeys(Size unit, const Panel &panel, Span keys,
                              Size count) {
  Size keyRow = getKeyRow(panel.plane, keys);
  Size hasMarks = isMasked(panel.queries, {keys.begin, count});
  multiplyPairs(advance(v, keyRow, valueWidth), count,
                getPart(cotangents.packed, valueWidth, panel), valueWidth,
                slopes);
  findSlopes(panel, count, hasMarks);

  auto needsCare = [&](Place rows, Size numRows, Size stride) -> Size {
    return choose(
        kernel.mayLeaveOut() ? hasMarks : Size(0),
        [&] {
          return Values{
              holdsNonFinite(rows, math.mul(numRows, stride)).getValue()};
        },
        [&] { return Values{math.materializeCondition(0)}; })[0];
  };
  Place keyRows = advance(k, keyRow, keyWidth);
  Place part = getPart(sums, keyWidth, panel);
  sumOverKeys(keyRows, count, keyWidth, slopes,
              needsCare(keyRows, count, keyWidth),
              [&](Value added, Size row, int64_t column) {
                Place sum = advance(getRow(part, row), column);
                store(floats.add(load(sum, numLanes), added), sum);
              });
  Size firstSum = math.add(math.mul(unit, numKeys), keys.begin);
  for (auto [side, weights] :
       {std::pair(queries, slopes), std::pair(cotangents, scores)}) {
    Place rows = getRows(side, panel);
    Size numRows = panel.queries.length;
    addOverQueries(rows, numRows, side.width, weights, count,
                   needsCare(rows, numRows, side.stride),
                   advance(side.parts, firstSum, side.stride));
  }
}

void GradientEmitter::emitUnit(Size unit) {
  for (const Side &side : {queries, cotangents}) {
    Size count = math.mul(numKeys, side.stride);
    fill(advance(side.parts, unit, count), count, 0);
  }
  store(splat(scale, panelWidth), scales);
  Shape place = math.delinearize(unit, {numKeyPlanes, numParts});
  Span items = getShare(math.mul(groupSize, numBlocks), numParts, place[1]);
  repeat(items.begin, items.length, 1, [&](Size item) {
    Shape position = math.delinearize(item, {groupSize, numBlocks});
    Size plane = math.add(math.mul(place[0], groupSize), position[0]);
    Span block = getBlock(position[1]);
    forEachPanel(plane, block, [&](const Panel &panel) { start(panel); });
    forEachKeyBlock(block, [&](Span keys) {
      forEachPanel(plane, block, [&](const Panel &panel) {
        withScores(panel, keys, queries.packed,
                   /*isNeeded=*/kernel.getFill().has_value(),
                   [&](Size count) { addKeys(unit, panel, keys, count); });
      });
    });
    forEachPanel(plane, block, [&](const Panel &panel) {
      unpack(sums, keyWidth, panel, dq, scales);
    });
  });
}

void GradientEmitter::combineParts() {
  constexpr int64_t kRowsPerTask = 128;
  Size numRows = math.mul(numKeyPlanes, numKeys);
  Size numTasks = math.ceilDiv(numRows, kRowsPerTask);
  if (numTasks.is(0))
    return;
  forEachTask(numTasks, [&](Size task) {
    Span share = getShare(numRows, numTasks, task);
    repeat(share.begin, share.length, 1, [&](Size row) {
      Shape position = math.delinearize(row, {numKeyPlanes, numKeys});
      for (const Side &side : {queries, cotangents}) {
        forEachVector(side.width, [&](Size at, LaneMask mask) {
          Values sum = repeat(
              0, numParts, 1, splat(0, numLanes),
              [&](Size part, ValueRange before) {
                Size offset = math.linearize(
                    {position[0], part, position[1], at},
                    {numKeyPlanes, numParts, numKeys, side.stride});
                return Values{floats.add(
                    before[0], load(advance(side.parts, offset), numLanes))};
              });
          store(sum[0], advance(advance(side.output, row, side.width), at),
                mask);
        });
      }
    });
  });
}

void GradientEmitter::run() {
  forEachUnit(numUnits, [&](Size unit) { emitUnit(unit); });
  combineParts();
}

void tazza::emitAttentionGradient(AttentionKernelOp kernel,
                                  AttentionScheduleAttr schedule) {
  GradientEmitter(kernel, schedule).run();
}
