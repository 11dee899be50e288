//===- ReductionRules.cpp - Derivatives of reductions ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Rules.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tazza/Dialect/Statistics.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

// Each element's slope is the product of the others. Dividing the whole product
// by the element would fail at zeros and infinities, and where it is out of
// range. These functions only multiply, so higher orders are right too. Their
// tensors have rank 3, and the factors lie along axis 1.

/// A dynamic length takes a fixed number of steps, so its blocks must grow. Up
/// to 2^28 factors, no step multiplies more than 16 times for each.
static constexpr int64_t kDynamicBlocks[] = {2, 2, 2, 2, 8, 128};

/// This takes quadratic time. The factors lie along the last axis but one.
static Value multiplyOthersDirectly(Composer &c, Value x) {
  Shape pairs = c.getShape(x);
  int64_t own = getRank(x) - 2, other = own + 1;
  Size length = pairs[own];
  pairs.insert(pairs.begin() + own, length);
  Value positions = c.iota(length);
  Value isOwn = c.compare(Predicate::EQ, c.broadcast(positions, own, pairs),
                          c.broadcast(positions, other, pairs));
  Value factors = c.broadcast(x, getOtherAxes(std::ssize(pairs), own), pairs);
  return c.reduce(Combiner::Prod, c.where(isOwn, 1.0, factors), other);
}

/// A slice. The choice before it keeps an infinite slope of what is dropped out
/// of the next derivative.
static Value takeFirst(Composer &c, Value x, int64_t axis, Size count) {
  Shape shape = c.getShape(x);
  Value isTaken =
      c.compare(Predicate::LT, c.iota(shape[axis]), c.fromSize(count));
  Value chosen = c.where(c.broadcast(isTaken, axis, shape), x, 0.0);
  shape[axis] = count;
  return c.slice(chosen, Shape(shape.size(), 0), shape);
}

/// The others are the rest of an element's block, and the other blocks. A
/// static length is halved, and a dynamic one takes each of `dynamicBlocks` in
/// turn.
static Value multiplyOthersByBlocks(Composer &c, Value x,
                                    ArrayRef<int64_t> dynamicBlocks) {
  Shape shape = c.getShape(x);
  std::optional<int64_t> length = shape[1].getConstant();
  if (length && *length <= 1)
    return Term(c, x).splat(1);
  if (!length && dynamicBlocks.empty())
    return multiplyOthersDirectly(c, x);

  int64_t most = length ? 2 : dynamicBlocks.consume_front();
  bool isPair = most == 2;
  Size block = isPair ? Size(2) : c.max(c.min(shape[1], most), 1);
  Size count = c.ceilDiv(shape[1], block), whole = c.mul(count, block);
  Shape split{shape[0], count, block, shape[2]};
  Shape low(3, 0), high{0, c.sub(whole, shape[1]), 0};
  Value blocks =
      c.reshape(c.create<PadOp>(x, c.scalar(1, getDType(x)),
                                getDynamicSizes(low), getDynamicSizes(high),
                                getStaticSizes(low), getStaticSizes(high)),
                split);
  Value rest = isPair ? c.create<FlipOp>(blocks, ArrayRef<int64_t>{2})
                      : multiplyOthersDirectly(c, blocks);
  // A further reduction would add to the work of every higher order.
  Value products = takeFirst(c, c.apply<MultiplyOp>(blocks, rest), 2, 1);
  // A lone block's product is unused, and so its slope must be too.
  products =
      c.where(c.compare(Predicate::GT, c.fromSize(count), 1.0), products, 1.0);
  Value otherBlocks = multiplyOthersByBlocks(
      c, c.reshape(products, {shape[0], count, shape[2]}), dynamicBlocks);
  Value others =
      c.apply<MultiplyOp>(rest, c.broadcast(otherBlocks, {0, 1, 3}, split));
  return takeFirst(c, c.reshape(others, {shape[0], whole, shape[2]}), 1,
                   shape[1]);
}

static Value multiplyOthers(Composer &c, Value x, ArrayRef<int64_t> axes) {
  // The reduced axes come together where the first of them is.
  int64_t first = axes.empty() ? 0 : axes.front();
  SmallVector<int64_t> order = getOtherAxes(getRank(x), axes);
  order.insert(order.begin() + first, axes.begin(), axes.end());
  Value moved = c.create<TransposeOp>(x, order);
  Shape shape = c.getShape(moved);
  ArrayRef<Size> sizes = shape;
  Value lines =
      c.reshape(moved, {c.product(sizes.take_front(first)),
                        c.product(sizes.slice(first, axes.size())),
                        c.product(sizes.drop_front(first + axes.size()))});
  return c.create<TransposeOp>(
      c.reshape(multiplyOthersByBlocks(c, lines, kDynamicBlocks), shape),
      invertPermutationVector(order));
}

//===----------------------------------------------------------------------===//
// Slopes
//===----------------------------------------------------------------------===//

namespace {
/// The slope along each element is `direction / divisor` where `mask` holds,
/// and else 0. The divisor has one value for each result. Null stands for 1.
struct Slopes {
  Value direction = nullptr, divisor = nullptr, mask = nullptr;
};
} // namespace

static Slopes findSlopes(Composer &c, ReduceOp op) {
  Term x(c, op.getInput());
  ArrayRef<int64_t> axes = op.getAxes();
  if (op.getCombiner() == Combiner::Sum)
    return {};
  Type wide = getDType(c.widen(x));
  // In float64, a float32 product underflows only far past its own range.
  if (op.getCombiner() == Combiner::Prod)
    return {.direction = c.cast(multiplyOthers(c, x.toFloat64(), axes), wide)};
  // Elements that tie share equally.
  Term wins(c, c.isChosen(x, c.unreduce(op, axes, x)));
  return {.divisor = wins.cast(wide).sum(axes), .mask = wins};
}

static Slopes findSlopes(Composer &c, VarOp op) {
  Moments moments = Moments::build(c, op.getX(), op.getAxes(), op.getDdof());
  Term count =
      countElements(moments.scaledDistances, op.getAxes(), op.getDdof());
  return {moments.scaledDistances, count * 0.5 * moments.scale};
}

/// A length has no derivative at 0. As for `abs`, this makes it 0.
static Term avoidZero(Term length) {
  return where(length == 0, kInfinity, length);
}

static Slopes findSlopes(Composer &c, StdOp op) {
  Moments moments = Moments::build(c, op.getX(), op.getAxes(), op.getDdof());
  Term count =
      countElements(moments.scaledDistances, op.getAxes(), op.getDdof());
  return {moments.scaledDistances,
          avoidZero(count * moments.getScaledDeviation())};
}

static Slopes findSlopes(Composer &c, NormOp op) {
  Term x(c, c.widen(op.getX()));
  Term norm(c, c.create<NormOp>(Value(x), op.getAxes()));
  Term scale = findSafeScale(norm);
  return {x * x.wrap(c.unreduce(scale, op.getAxes(), x)),
          avoidZero(norm * scale)};
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

/// These two work in float32 or float64.
static Value weighByDirection(Composer &c, const Slopes &slopes, Value seed) {
  return mapUnderMask(c, seed, [&](Value weighed) {
    if (slopes.direction)
      weighed = c.apply<MultiplyOp>(c.widen(weighed), slopes.direction);
    return Masked{slopes.mask, c.widen(weighed)}.join(c);
  });
}

static Value weighByDivisor(Composer &c, const Slopes &slopes, Value seed) {
  if (!slopes.divisor)
    return seed;
  return mapUnderMask(c, seed, [&](Value weighed) {
    return c.apply<DivideOp>(c.widen(weighed), slopes.divisor);
  });
}

namespace {
template <typename OpTy>
struct Reduction {
  struct Forward : ForwardRuleOpInterface::ExternalModel<Forward, OpTy> {
    SmallVector<Value> pushForward(Operation *op, Composer &c,
                                   ArrayRef<Value> tangents) const {
      auto reduction = cast<OpTy>(op);
      Slopes slopes = findSlopes(c, reduction);
      Value sum = sumUnderMask(c, weighByDirection(c, slopes, tangents[0]),
                               reduction.getAxes());
      return {castLike(c, weighByDivisor(c, slopes, sum), op->getResult(0))};
    }
  };

  struct Reverse : ReverseRuleOpInterface::ExternalModel<Reverse, OpTy> {
    Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                   unsigned) const {
      auto reduction = cast<OpTy>(op);
      Value x = op->getOperand(0);
      Slopes slopes = findSlopes(c, reduction);
      Value spread = moveWithMask(
          c, weighByDivisor(c, slopes, cotangents[0]), [&](Value reduced) {
            return c.unreduce(reduced, reduction.getAxes(), x);
          });
      return castLike(c, weighByDirection(c, slopes, spread), x);
    }
  };
};
} // namespace

template <typename... Ops>
static void attachReductions(MLIRContext &context) {
  (Ops::template attachInterface<typename Reduction<Ops>::Forward,
                                 typename Reduction<Ops>::Reverse>(context),
   ...);
}

void tazza::attachReductionRules(MLIRContext &context) {
  attachReductions<NormOp, ReduceOp, StdOp, VarOp>(context);
}
