//===- RandomChoices.cpp - Coins, categories and shuffles -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Users store seeds, so what these ops make of their words must never change.

#include "RandomFills.h"

#include "tazza/Dialect/Term.h"

using namespace mlir;
using namespace mlir::tazza;

/// Comparing a draw with so many categories costs no more than a search.
static constexpr int64_t kMaxComparedCategories = 16;

/// Uniform floats from 0 up to 1, at the positions of the fill `op`.
template <typename OpTy>
static Term drawFractions(Composer &c, OpTy op, Type dtype) {
  Value zero = c.scalar(0, dtype);
  Value one = c.scalar(1, dtype);
  return {c, c.create<UniformFillOp>(zero, one, op.getSeed(), op.getStream(),
                                     op.getOffset(), op.getSizes(),
                                     op.getStaticSizes())};
}

LogicalResult BernoulliFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  requireParameters(rule, op, op.getOperands().take_front(1));
  return inferRandom(rule, op, IntegerType::get(op.getP().getContext(), 1));
}

SmallVector<Value> BernoulliFillOp::decompose(Composer &c) {
  Builder &b = c.getBuilder();
  Term p(c, c.widen(getP()));
  c.check(*this, holdsEverywhere(c, clip(p, 0, 1) == p),
          {"needs a probability from 0 to 1"});
  // The leading 24 bits nearly always decide, and they take just one word.
  Term gap = p - drawFractions(c, *this, b.getF32Type()).cast(getDType(p));
  Value isBelow = gap > 0;
  Value isClose = (gap > 0) & (gap < 0x1p-24);
  Value exact = drawFractions(c, *this, b.getF64Type()) < p.toFloat64();
  return {c.create<WhereOp>(isClose, exact, isBelow, /*rare=*/true)};
}

LogicalResult CategoricalFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Shape logits = rule.getShape(op.getLogits());
  Shape listed = rule.getSizes(op.getStaticSizes(), op.getSizes());
  Message mismatch{"cannot draw a result of shape {} from logits of shape {}",
                   listed, logits};
  if (logits.empty() || logits.size() > listed.size() + 1)
    return rule.fail(mismatch);
  if (std::ssize(listed) >= kMaxRank)
    return rule.fail({"needs a rank below {}", Size(kMaxRank)});
  ArrayRef<Size> rows = ArrayRef<Size>(logits).drop_back();
  rule.requireEqual(rows, ArrayRef<Size>(listed).take_back(rows.size()),
                    mismatch);
  rule.require(rule.less(0, logits.back()), {"needs at least one category"});
  return inferRandom(rule, op,
                     IntegerType::get(op.getLogits().getContext(), 64));
}

static SmallVector<int64_t> listAxes(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, end));
}

/// The first edge above each point. The rows of `edges` lie along the last axes
/// of `points`.
static Value compareWithEdges(Term edges, Term points) {
  Composer &c = edges.getComposer();
  int64_t rank = getRank(points), firstRowAxis = rank + 1 - getRank(edges);
  Shape shape = c.getShape(points);
  Size count = shape.emplace_back(c.getShape(edges).back());
  Value bounds = c.broadcast(edges, listAxes(firstRowAxis, rank + 1), shape);
  Value isAbove = c.compare(Predicate::GT, bounds,
                            c.broadcast(points, listAxes(0, rank), shape));
  Value index = c.broadcast(c.iota(count), rank, shape);
  return c.reduce(Combiner::Min, c.where(isAbove, index, c.fromSize(count)),
                  rank);
}

/// The same, for rows that serve many points.
static Value searchEdges(Term edges, Term points) {
  Composer &c = edges.getComposer();
  int64_t rank = getRank(points), numRowAxes = getRank(edges) - 1;
  auto moveLastAxesFirst = [&](Value x, int64_t count) {
    SmallVector<int64_t> order = listAxes(rank - count, rank);
    order.append(listAxes(0, rank - count));
    return c.transpose(x, order);
  };
  Value sorted = c.create<ScanOp>(Value(edges), ArrayRef<int64_t>(numRowAxes),
                                  /*reverse=*/false, Combiner::Max);
  Value found = c.create<SearchSortedOp>(
      sorted, moveLastAxesFirst(points, numRowAxes), /*right=*/true);
  return moveLastAxesFirst(found, rank - numRowAxes);
}

SmallVector<Value> CategoricalFillOp::decompose(Composer &c) {
  Term logits(c, getLogits());
  SmallVector<int64_t> categories{getRank(logits) - 1};
  Value greatest = c.reduce(Combiner::Max, logits, categories);
  c.check(*this, holdsEverywhere(c, c.create<IsFiniteOp>(greatest)),
          {"needs logits without NaN or inf, and one above -inf in each row"});
  Term weights =
      exp(logits.toFloat64() -
          logits.wrap(c.unreduce(greatest, categories, logits)).toFloat64());
  // A scan may round up even where it adds nothing.
  Value sums = c.create<ScanOp>(Value(weights), ArrayRef<int64_t>(categories));
  Term edges = where(weights > 0, weights.wrap(sums), 0);

  Shape shape = getListedShape(*this);
  int64_t rank = std::ssize(shape), numRowAxes = categories.front();
  Value total = c.broadcast(c.reduce(Combiner::Max, edges, categories),
                            listAxes(rank - numRowAxes, rank), shape);
  Term points = drawFractions(c, *this, getDType(total)) * edges.wrap(total);
  std::optional<int64_t> count = c.getShape(logits).back().getConstant();
  bool isShort = count && *count <= kMaxComparedCategories;
  return {rank == numRowAxes || isShort ? compareWithEdges(edges, points)
                                        : searchEdges(edges, points)};
}

LogicalResult PermutationFillOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (op.getStaticSizes().empty())
    return rule.fail({"needs an axis to shuffle"});
  return inferRandom(rule, op, IntegerType::get(op.getSeed().getContext(), 64));
}

SmallVector<Value> PermutationFillOp::decompose(Composer &c) {
  Type u64 = c.getBuilder().getIntegerType(64, /*isSigned=*/false);
  auto draw = [&](int64_t number) {
    return c.cast(c.create<RandomBitsOp>(getSeed(), getStream(), getOffset(),
                                         getSizes(), getStaticSizes(), number),
                  u64);
  };
  Value high = c.apply<LeftShiftOp>(draw(0), 32.0);
  Value keys = c.apply<BitwiseOrOp>(high, draw(1));
  int64_t lastAxis = getRank(keys) - 1;
  return {c.create<ArgsortOp>(keys, lastAxis, /*descending=*/false)};
}
