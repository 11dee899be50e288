//===- ScatterRules.cpp - Derivatives of scatters -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Recurrence.h"
#include "Requests/Rules.h"
#include "tazza/Dialect/Term.h"

using namespace mlir;
using namespace mlir::tazza;

static Value gatherTargets(Composer &c, ScatterOp op, Value tensor) {
  return c.create<GatherOp>(tensor, op.getIndices(), 1);
}

static Value scatterSums(Composer &c, ScatterOp op, Value terms, Value start) {
  return c.create<ScatterOp>(terms, op.getIndices(), start, Combiner::Sum);
}

/// What was overwritten, be it an element or an earlier update, does not last.
static Value findSurvivors(Composer &c, ScatterOp op, bool ofUpdates) {
  Value indices = op.getIndices();
  Size count = c.getShape(indices)[0], size = c.getShape(op)[1];
  Value none = c.broadcast(c.scalar(-1, getDType(indices)), {}, {1, size, 1});
  Value writers = c.reshape(
      c.create<ScatterOp>(c.iota({1, count, 1}), indices, none), size);
  if (!ofUpdates)
    return c.broadcastLike(c.compare(Predicate::LT, writers, 0.0), 1, op);
  Value lasts = c.compare(
      Predicate::EQ, c.create<GatherOp>(writers, indices, 0), c.iota(count));
  return c.broadcastLike(lasts, 1, op.getUpdates());
}

/// For each update, the product of the others that land where it does. Once
/// sorted by their places, those are its neighbours on either side.
static Value multiplyOtherUpdates(Composer &c, ScatterOp op, Value updates) {
  Term places(c, op.getIndices());
  Term last = places.wrap(c.fromSize(c.sub(c.getShape(op)[1], 1)));
  places = Term::apply<MinimumOp>(maximum(places, 0), last);
  Value order = c.create<ArgsortOp>(Value(places), /*axis=*/0);
  places = places.wrap(c.create<GatherOp>(Value(places), order, 0));
  Term sorted(c, c.create<GatherOp>(updates, order, 1));

  auto multiplyEarlier = [&](bool reverse) {
    Value previous = Course{0, reverse}.takePrevious(c, places, -1);
    Term continues = sorted.wrap(c.broadcastLike(
        c.compare(Predicate::EQ, previous, Value(places)), 1, sorted));
    Course course{1, reverse};
    Value starts = where(continues, 0, sorted.splat(1));
    return course.solve(c, starts, continues,
                        course.takePrevious(c, sorted, 1));
  };
  Value before = multiplyEarlier(false);
  Value others = c.apply<MultiplyOp>(before, multiplyEarlier(true));
  return c.create<ScatterOp>(others, order, getZerosLike(c, others));
}

/// Multiplies, in float64, by the slope of each result along an element of the
/// updates or of the input, as if no others tied with that.
static Value weighByScatterSlope(Composer &c, ScatterOp op, bool ofUpdates,
                                 Value seed) {
  return mapUnderMask(c, seed, [&](Value unmasked) -> Value {
    Term wide = Term(c, unmasked).toFloat64();
    if (op.getCombiner() != Combiner::Prod) {
      Value wins = ofUpdates
                       ? c.isChosen(op.getUpdates(), gatherTargets(c, op, op))
                       : c.isChosen(op.getInput(), op);
      return Masked{wins, wide}.join(c);
    }
    Value updates = wide.wrap(op.getUpdates()).toFloat64();
    Term input = wide.wrap(op.getInput()).toFloat64();
    if (ofUpdates)
      return wide * (wide.wrap(gatherTargets(c, op, input)) *
                     wide.wrap(multiplyOtherUpdates(c, op, updates)));
    return wide * wide.wrap(c.create<ScatterOp>(updates, op.getIndices(),
                                                Value(input.splat(1)),
                                                Combiner::Prod));
  });
}

/// As in a reduction, the elements that tie for an extreme share equally.
static Value shareAmongTies(Composer &c, ScatterOp op, Value seed) {
  if (op.getCombiner() == Combiner::Prod)
    return seed;
  auto count = [&](Value x, Value extreme) -> Value {
    return Term(c, c.isChosen(x, extreme)).toFloat64();
  };
  Value inUpdates = count(op.getUpdates(), gatherTargets(c, op, op));
  Value numWinners = scatterSums(c, op, inUpdates, count(op.getInput(), op));
  return mapUnderMask(c, seed, [&](Value unmasked) -> Value {
    return Term(c, unmasked).toFloat64() / Term(c, numWinners);
  });
}

static bool isLinearScatter(ScatterOp op) {
  return op.getCombiner().value_or(Combiner::Sum) == Combiner::Sum;
}

namespace {
struct ScatterForward
    : ForwardRuleOpInterface::ExternalModel<ScatterForward, ScatterOp> {
  SmallVector<Value> pushForward(Operation *op, Composer &c,
                                 ArrayRef<Value> tangents) const {
    auto scatter = cast<ScatterOp>(op);
    bool isLinear = isLinearScatter(scatter);
    auto getTerms = [&](unsigned operand) -> Value {
      Value tangent = tangents[operand];
      if (tangent)
        return isLinear
                   ? tangent
                   : weighByScatterSlope(c, scatter, operand == 0, tangent);
      Term zeros(c, getZerosLike(c, op->getOperand(operand)));
      return isLinear ? zeros : zeros.toFloat64();
    };
    Value updates = getTerms(0), input = getTerms(2);
    if (isLinear)
      return {c.create<ScatterOp>(updates, scatter.getIndices(), input,
                                  scatter.getCombiner())};
    Value sums = scatterSums(c, scatter, updates, input);
    return {castLike(c, shareAmongTies(c, scatter, sums), scatter)};
  }
};

struct ScatterReverse
    : ReverseRuleOpInterface::ExternalModel<ScatterReverse, ScatterOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    auto scatter = cast<ScatterOp>(op);
    bool ofUpdates = operand == 0, isLinear = isLinearScatter(scatter);
    Value seed = cotangents[0];
    if (!isLinear)
      seed = shareAmongTies(c, scatter, seed);
    if (ofUpdates)
      seed = moveWithMask(c, seed, [&](Value whole) {
        return gatherTargets(c, scatter, whole);
      });
    if (!scatter.getCombiner())
      return Masked{findSurvivors(c, scatter, ofUpdates), seed}.join(c);
    if (isLinear)
      return seed;
    return castLike(c, weighByScatterSlope(c, scatter, ofUpdates, seed),
                    scatter);
  }
};
} // namespace

void tazza::attachScatterRules(MLIRContext &context) {
  ScatterOp::attachInterface<ScatterForward, ScatterReverse>(context);
}
