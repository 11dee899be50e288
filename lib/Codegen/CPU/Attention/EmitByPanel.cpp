//===- EmitByPanel.cpp - Attention with a running maximum -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A block of queries runs through the keys once. Each panel keeps its greatest
// score so far, and sums that are relative to it, which it scales down when
// that grows.

#include "Codegen/CPU/Attention/PanelBuilder.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
class PanelEmitter : PanelBuilder {
public:
  PanelEmitter(AttentionKernelOp kernel, AttentionScheduleAttr schedule)
      : PanelBuilder(kernel, schedule),
        outputs(llvm::map_to_vector(
            kernel.getOutputs(),
            [&](Value output) { return getStart(output); })),
        packed(reservePanels(keyWidth)), sums(reservePanels(valueWidth)),
        shifts(reservePanels()), totals(reservePanels()),
        decay(reserve(panelWidth)) {}

  void run();

private:
  void start(const Panel &panel);
  void addKeys(Size plane, Span block, Span keys);
  void exponentiate(const Panel &panel, Size count);
  void finish(const Panel &panel);

  SmallVector<Place, 3> outputs;
  Place packed, sums, shifts, totals;
  /// What the last change of the shift makes of earlier sums.
  Place decay;
};
} // namespace

void PanelEmitter::start(const Panel &panel) {
  pack(q, keyWidth, panel, packed, scale);
  fill(getPart(sums, valueWidth, panel),
       math.mul(roundUp(valueWidth, numLanes), panelWidth), 0);
  store(splat(lowest, panelWidth), getPart(shifts, panel));
  store(splat(0, panelWidth), getPart(totals, panel));
}

/// Turns the scores into powers, and brings the shift and the total up to date.
void PanelEmitter::exponentiate(const Panel &panel, Size count) {
  auto greater = [&](Value lhs, Value rhs) { return takeGreater(lhs, rhs); };
  auto add = [&](Value lhs, Value rhs) { return floats.add(lhs, rhs); };
  auto reduceSteps = [&](Value first, function_ref<Value(Place, Value)> step) {
    return repeat(0, count, keysPerStep, first,
                  [&](Size key, ValueRange before) {
                    return Values{step(getRow(scores, key), before[0])};
                  })[0];
  };
  for (int64_t row : llvm::seq(keysPerStep - 1))
    store(splat(-kInfinity, panelWidth), getRow(scores, math.add(count, row)));

  Place shiftPlace = getPart(shifts, panel);
  Value greatest =
      reduceSteps(splat(lowest, stepWidth), [&](Place place, Value before) {
        return greater(before, load(place, stepWidth));
      });
  Value oldShift = load(shiftPlace, panelWidth);
  Value shift = greater(oldShift, fold(greatest, panelWidth, greater));
  store(shift, shiftPlace);
  store(getPower(oldShift, shift), decay);

  Value repeated = concatenate(b, Values(keysPerStep, shift));
  Value added =
      reduceSteps(splat(0, stepWidth), [&](Place place, Value before) {
        Value powers = getPower(load(place, stepWidth), repeated);
        store(powers, place);
        return add(before, powers);
      });
  Place total = getPart(totals, panel);
  Value oldTotal = load(total, panelWidth), factor = load(decay, panelWidth);
  store(mulAdd(oldTotal, factor, fold(added, panelWidth, add)), total);
}

void PanelEmitter::addKeys(Size plane, Span block, Span keys) {
  Place values = advance(v, getKeyRow(plane, keys), valueWidth);
  // A weight of zero is as good as no term, if its value is finite.
  std::optional<APFloat> fill = kernel.getFill();
  bool hidesKeys = !fill || (kernel.getMask() && fill->isNegInfinity());
  Size hasSpecials = 1;
  if (hidesKeys)
    hasSpecials = choose(
        isMasked(block, keys),
        [&] {
          Size count = math.mul(keys.length, valueWidth);
          return Values{holdsNonFinite(values, count).getValue()};
        },
        [&] { return Values{math.materializeCondition(0)}; })[0];

  forEachPanel(plane, block, [&](const Panel &panel) {
    Size isNeeded = fill ? hasSpecials : Size(0);
    withScores(panel, keys, packed, isNeeded, [&](Size count) {
      exponentiate(panel, count);
      Size isCareful = 0;
      if (kernel.mayLeaveOut())
        isCareful = math.both(hasSpecials,
                              isMasked(panel.queries, {keys.begin, count}));
      Place part = getPart(sums, valueWidth, panel);
      sumOverKeys(values, count, valueWidth, scores, isCareful,
                  [&](Value added, Size row, int64_t column) {
                    Place sum = advance(getRow(part, row), column);
                    Value factor = load(advance(decay, column), numLanes);
                    store(mulAdd(load(sum, numLanes), factor, added), sum);
                  });
    });
  });
}

void PanelEmitter::finish(const Panel &panel) {
  Place factors = getPart(totals, panel);
  store(getFactor(load(factors, panelWidth)), factors);
  unpack(sums, valueWidth, panel, outputs[0], factors);
  if (outputs.size() == 1)
    return;
  repeat(0, panel.queries.length, 1, [&](Size lane) {
    for (auto [from, to] : {std::pair(getPart(shifts, panel), outputs[1]),
                            std::pair(factors, outputs[2])})
      storeScalar(loadScalar(advance(from, lane)),
                  advance(to, math.add(panel.row, lane)));
  });
}

void PanelEmitter::run() {
  forEachUnit(math.mul(numPlanes, numBlocks), [&](Size unit) {
    Shape position = math.delinearize(unit, {numPlanes, numBlocks});
    Size plane = position[0];
    Span block = getBlock(position[1]);
    forEachPanel(plane, block, [&](const Panel &panel) { start(panel); });
    forEachKeyBlock(block, [&](Span keys) { addKeys(plane, block, keys); });
    forEachPanel(plane, block, [&](const Panel &panel) { finish(panel); });
  });
}

void tazza::emitAttentionByPanel(AttentionKernelOp kernel,
                                 AttentionScheduleAttr schedule) {
  PanelEmitter(kernel, schedule).run();
}
