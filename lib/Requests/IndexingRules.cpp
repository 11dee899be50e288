//===- IndexingRules.cpp - Linear ops, each with its transpose ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Rules.h"

#include "Requests/Patches.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tazza;

static Value transpose(Composer &c, BroadcastOp op, Value seed, unsigned) {
  return sumUnderMask(c, seed, getOtherAxes(getRank(seed), op.getAxes()));
}

static Value transpose(Composer &c, ReshapeOp op, Value seed, unsigned) {
  return c.reshape(seed, c.getShape(op.getInput()));
}

static Value transpose(Composer &c, TransposeOp op, Value seed, unsigned) {
  return c.create<TransposeOp>(seed,
                               invertPermutationVector(op.getPermutation()));
}

static Value transpose(Composer &c, FlipOp op, Value seed, unsigned) {
  return c.create<FlipOp>(seed, op.getAxes());
}

static Value transpose(Composer &c, SliceOp op, Value seed, unsigned) {
  // Unlike padding, this has a shape that plainly does not move with the data.
  if (mayMoveWithData(op))
    return updateSameSlice(
        c, op, seed,
        c.broadcastLike(c.scalar(0, getDType(seed)), {}, op.getInput()));
  return c.spread(seed, getMixedSizes(op.getStaticOffsets(), op.getOffsets()),
                  op.getSteps(), c.getShape(op.getInput()));
}

/// Whether the elements that a run of updates starts from may have a slope.
static bool startsFromFormula(Operation *op) {
  while (isa_and_present<FlipOp, ReshapeOp, TransposeOp, UpdateSliceOp>(op))
    op = op->getOperand(isa<UpdateSliceOp>(op) ? 1 : 0).getDefiningOp();
  return isa_and_present<DecomposableOpInterface, PointwiseOpInterface>(op);
}

/// What was overwritten gets nothing. A mask says so where that may save a NaN.
static Value transpose(Composer &c, UpdateSliceOp op, Value seed,
                       unsigned operand) {
  if (operand == 0)
    return moveWithMask(
        c, seed, [&](Value whole) { return readSameSlice(c, op, whole); });
  auto clear = [&](Value whole) {
    Value none =
        c.broadcastLike(c.scalar(0, getDType(whole)), {}, op.getUpdate());
    return updateSameSlice(c, op, none, whole);
  };
  // The sum with another reader's cotangent would cost the whole, and the mask.
  bool isShared = op.getInput().getDefiningOp<UpdateSliceOp>() &&
                  !hasOneReader(op.getInput());
  if (isShared || !startsFromFormula(op))
    return clear(seed);
  auto [mask, value] = Masked::split(seed);
  if (!mask)
    mask = c.broadcastLike(c.scalar(1, c.getBuilder().getI1Type()), {}, seed);
  return Masked{clear(mask), value}.join(c);
}

static Value transpose(Composer &c, PadOp op, Value seed, unsigned operand) {
  if (operand == 0)
    return c.slice(seed, getMixedSizes(op.getStaticLow(), op.getLow()),
                   c.getShape(op.getInput()));
  Type i1 = c.getBuilder().getI1Type();
  Value inside = c.broadcastLike(c.scalar(0, i1), {}, op.getInput());
  Value isBorder =
      c.create<PadOp>(inside, c.scalar(1, i1), op.getLow(), op.getHigh(),
                      op.getStaticLow(), op.getStaticHigh());
  return c.reduceAll(Combiner::Sum, c.where(isBorder, seed, 0.0));
}

static Value transpose(Composer &c, ConcatenateOp op, Value seed,
                       unsigned operand) {
  Shape offsets(getRank(seed), 0);
  Size &offset = offsets[op.getAxis()];
  for (Value before : op.getInputs().take_front(operand))
    offset = c.add(offset, c.getShape(before)[op.getAxis()]);
  return c.slice(seed, offsets, c.getShape(op.getInputs()[operand]));
}

static Value transpose(Composer &c, GatherOp op, Value seed, unsigned) {
  Shape shape = c.getShape(op.getInput());
  Size before = c.product(ArrayRef(shape).take_front(op.getAxis()));
  Size count = c.product(c.getShape(op.getIndices()));
  Size after = c.product(ArrayRef(shape).drop_front(op.getAxis() + 1));
  // An index may repeat any number of times, so only float64 keeps the bound.
  Value terms = c.reshape(c.cast(seed, c.getBuilder().getF64Type()),
                          {before, count, after});
  Size size = shape[op.getAxis()];
  Value sums = c.create<ScatterAddOp>(terms, c.reshape(op.getIndices(), count),
                                      c.materialize(size));
  return c.cast(c.reshape(sums, shape), getDType(seed));
}

static Value transpose(Composer &c, WindowsOp op, Value seed, unsigned) {
  return c.overlapAdd(seed, op.getAxes(),
                      selectAxes(c.getShape(op.getInput()), op.getAxes()),
                      op.getStrides(), op.getDilations());
}

static Value transpose(Composer &c, OverlapAddOp op, Value seed, unsigned) {
  Shape shape = c.getShape(op.getInput());
  return c.windows(seed, op.getAxes(), selectAxes(shape, op.getAxes()),
                   ArrayRef(shape).take_back(op.getAxes().size()),
                   op.getStrides(), op.getDilations());
}

static Value transpose(Composer &c, JoinPanelsOp op, Value seed, unsigned) {
  Shape shape = c.getShape(op.getInput());
  return JoinPanelsOp::split(c, seed, op.getAxis(), shape[op.getAxis()],
                             shape.back());
}

static Value transpose(Composer &c, ScatterAddOp op, Value seed, unsigned) {
  return c.create<GatherOp>(seed, op.getIndices(), 1);
}

namespace {
template <typename OpTy>
struct Linear {
  /// Neither the op nor its transpose adds elements together.
  static constexpr bool kOnlyMoves =
      llvm::is_one_of<OpTy, FlipOp, ReshapeOp, SliceOp, TransposeOp>::value;

  struct Forward : ForwardRuleOpInterface::ExternalModel<Forward, OpTy> {
    SmallVector<Value> pushForward(Operation *op, Composer &c,
                                   ArrayRef<Value> tangents) const {
      SmallVector<Value> operands(op->getOperands());
      for (auto [operand, tangent] : llvm::zip_equal(operands, tangents))
        if (isFloat(operand))
          operand = tangent ? tangent : getZerosLike(c, operand);
      auto applyTo = [&](Value first) -> Value {
        operands[0] = first;
        Type type =
            cast<ShapedType>(op->getResultTypes()[0]).clone(getDType(first));
        return clone(c.getBuilder(), op, type, operands)->getResult(0);
      };
      if (kOnlyMoves || isa<BroadcastOp, GatherOp, WindowsOp>(op))
        return {moveWithMask(c, operands[0], applyTo)};
      return {applyTo(operands[0])};
    }
  };

  struct Reverse : ReverseRuleOpInterface::ExternalModel<Reverse, OpTy> {
    Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                   unsigned operand) const {
      auto applyTo = [&](Value seed) {
        return transpose(c, cast<OpTy>(op), seed, operand);
      };
      if (kOnlyMoves || isa<ConcatenateOp>(op) ||
          (isa<PadOp>(op) && operand == 0))
        return moveWithMask(c, cotangents[0], applyTo);
      return applyTo(cotangents[0]);
    }
  };
};

struct BarrierForward
    : ForwardRuleOpInterface::ExternalModel<BarrierForward, BarrierOp> {
  SmallVector<Value> pushForward(Operation *, Composer &,
                                 ArrayRef<Value> tangents) const {
    return llvm::to_vector(tangents);
  }
};

struct BarrierReverse
    : ReverseRuleOpInterface::ExternalModel<BarrierReverse, BarrierOp> {
  Value pullBack(Operation *, Composer &, ArrayRef<Value> cotangents,
                 unsigned operand) const {
    return cotangents[operand];
  }
};
} // namespace

template <typename... Ops>
static void attachLinear(MLIRContext &context) {
  (Ops::template attachInterface<typename Linear<Ops>::Forward,
                                 typename Linear<Ops>::Reverse>(context),
   ...);
}

void tazza::attachIndexingRules(MLIRContext &context) {
  attachLinear<BroadcastOp, ConcatenateOp, FlipOp, GatherOp, JoinPanelsOp,
               OverlapAddOp, PadOp, ReshapeOp, ScatterAddOp, SliceOp,
               TransposeOp, UpdateSliceOp, WindowsOp>(context);
  BarrierOp::attachInterface<BarrierForward, BarrierReverse>(context);
}
