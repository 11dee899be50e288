//===- ScatterRules.cpp - Derivatives of scatters -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Patches.h"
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

namespace {
/// A scatter's updates in the order of their places, and else in their own.
struct SortedPlaces {
  SortedPlaces(Composer &c, ScatterOp op);

  /// Whether each lands where the one before it does or, if `reverse`, after.
  Value findRepeats(Composer &c, bool reverse) const {
    return c.compare(Predicate::EQ,
                     Course{0, reverse}.takePrevious(c, places, -1), places);
  }
  /// Puts what lies along the middle axis back in the updates' order.
  Value restore(Composer &c, Value sorted) const {
    return c.create<ScatterOp>(sorted, order, getZerosLike(c, sorted));
  }

  Value order, places;
};
} // namespace

SortedPlaces::SortedPlaces(Composer &c, ScatterOp op) {
  Term indices(c, op.getIndices());
  Term last = indices.wrap(c.fromSize(c.sub(c.getShape(op)[1], 1)));
  Value clamped = Term::apply<MinimumOp>(maximum(indices, 0), last);
  order = c.create<ArgsortOp>(clamped, /*axis=*/0);
  places = c.create<GatherOp>(clamped, order, 0);
}

/// Whether an op updates a small part of a loop's carry. Its cotangent must
/// then take no pass over the whole, and the carry has no slope to mask.
static bool patchesCarry(ScatterOp op) {
  Value input = op.getInput();
  while (Operation *source = input.getDefiningOp()) {
    if (auto scatter = dyn_cast<ScatterOp>(source))
      input = scatter.getInput();
    else if (auto update = dyn_cast<UpdateSliceOp>(source))
      input = update.getInput();
    else if (isa<ReshapeOp, TransposeOp, tensor::CastOp>(source))
      input = source->getOperand(0);
    else
      return false;
  }
  return isa<ForiLoopOp>(input.getParentBlock()->getParentOp()) &&
         mayBeSmallPart(op.getUpdates(), op);
}

/// Zeroes a cotangent where an assignment overwrote, in the time of the
/// updates.
static Value clearOverwritten(Composer &c, ScatterOp op, bool ofUpdates,
                              Value seed) {
  if (!ofUpdates)
    return c.create<ScatterOp>(getZerosLike(c, op.getUpdates()),
                               op.getIndices(), seed);
  SortedPlaces sorted(c, op);
  Size count = c.getShape(op.getIndices())[0];
  Value lasts = c.create<InvertOp>(sorted.findRepeats(c, /*reverse=*/true));
  lasts = c.reshape(sorted.restore(c, c.reshape(lasts, {1, count, 1})), count);
  return Masked{c.broadcastLike(lasts, 1, seed), seed}.join(c);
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
  SortedPlaces places(c, op);
  Term sorted(c, c.create<GatherOp>(updates, places.order, 1));
  auto multiplyEarlier = [&](bool reverse) {
    Term continues =
        sorted.wrap(c.broadcastLike(places.findRepeats(c, reverse), 1, sorted));
    Course course{1, reverse};
    Value starts = where(continues, 0, sorted.splat(1));
    return course.solve(c, starts, continues,
                        course.takePrevious(c, sorted, 1));
  };
  Value before = multiplyEarlier(false);
  return places.restore(c, c.apply<MultiplyOp>(before, multiplyEarlier(true)));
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
      return patchesCarry(scatter)
                 ? clearOverwritten(c, scatter, ofUpdates, seed)
                 : Masked{findSurvivors(c, scatter, ofUpdates), seed}.join(c);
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
