//===- ProductBatchRules.cpp - Batches of products and sums ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A product with a vector is spelled as a sum of products. A batch of vectors
// is a matrix, so where the rows share the other factor, that becomes a
// contraction.

#include "Requests/Batching/BatchRules.h"

#include "Requests/Masks.h"

using namespace mlir;
using namespace mlir::tazza;

static Value batchContraction(const BatchedOp &batch, ContractOp op) {
  Value lhs = batch.find(op.getLhs()), rhs = batch.find(op.getRhs());
  Value mask = op.getMask();
  if (mask && (lhs || batch.find(mask))) {
    lhs = batch.get(op.getLhs());
    mask = batch.get(mask);
  }
  auto relabel = [](Value factor, ArrayRef<int64_t> labels) {
    return factor ? withBatchAxis(labels) : shiftAxes(labels);
  };
  Value product =
      batch.c.contract(lhs ? lhs : op.getLhs(), relabel(lhs, op.getLhsLabels()),
                       rhs ? rhs : op.getRhs(), relabel(rhs, op.getRhsLabels()),
                       withBatchAxis(op.getResultLabels()), mask);
  product.getDefiningOp<ContractOp>().setBytes(op.getBytes());
  return product;
}

namespace {
/// A tensor that is repeated in the terms of a sum, and its axes among theirs.
struct RepeatedFactor {
  bool has(int64_t axis) const { return llvm::is_contained(axes, axis); }

  Value tensor;
  SmallVector<int64_t> axes;
};
} // namespace

static RepeatedFactor findRepeated(Value tensor, ArrayRef<int64_t> axes) {
  if (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    return findRepeated(cast.getSource(), axes);
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return {tensor, llvm::to_vector(axes)};
  return findRepeated(broadcast.getInput(),
                      llvm::map_to_vector(broadcast.getAxes(),
                                          [&](int64_t i) { return axes[i]; }));
}

/// Null unless the sum is a product of matrices, with the batch's rows as those
/// of `lhs`. The mask's tensor may be null.
static Value contractRows(Composer &c, Value terms, ArrayRef<int64_t> summed,
                          const RepeatedFactor &lhs, const RepeatedFactor &rhs,
                          const RepeatedFactor &mask) {
  int64_t rank = getRank(terms);
  auto isLeft = [&](int64_t axis) { return lhs.has(axis) || mask.has(axis); };
  auto isInBoth = [&](int64_t axis) { return isLeft(axis) && rhs.has(axis); };
  auto isInOne = [&](int64_t axis) { return isLeft(axis) || rhs.has(axis); };
  if (summed.empty() || rhs.has(0) || llvm::all_of(rhs.axes, isLeft) ||
      !llvm::all_of(summed, isInBoth) ||
      !llvm::all_of(llvm::seq(rank), isInOne))
    return {};

  SmallVector<int64_t> labels = llvm::filter_to_vector(llvm::seq(rank), isLeft);
  auto widen = [&](const RepeatedFactor &factor) {
    if (!factor.tensor || factor.axes == labels)
      return factor.tensor;
    SmallVector<int64_t> places = llvm::filter_to_vector(
        llvm::seq(std::ssize(labels)),
        [&](int64_t place) { return factor.has(labels[place]); });
    return c.broadcast(factor.tensor, places,
                       selectAxes(c.getShape(terms), labels));
  };
  Value rows = widen(lhs);
  return c.contract(rows, labels, rhs.tensor, rhs.axes,
                    getOtherAxes(rank, summed), widen(mask));
}

static Value contractSum(Composer &c, Value terms, ArrayRef<int64_t> summed) {
  SmallVector<int64_t> all = getOtherAxes(getRank(terms), {});
  // A derivative may have come through a choice.
  auto [choice, chosen] = Masked::split(terms);
  RepeatedFactor mask = choice ? findRepeated(choice, all) : RepeatedFactor();
  RepeatedFactor products = findRepeated(chosen, all);
  auto multiply = products.tensor.getDefiningOp<MultiplyOp>();
  // A contraction would not round each product to a half type.
  if (!multiply || isHalf(getDType(terms)))
    return {};
  RepeatedFactor first = findRepeated(multiply.getLhs(), products.axes);
  RepeatedFactor second = findRepeated(multiply.getRhs(), products.axes);
  Value sum = contractRows(c, terms, summed, first, second, mask);
  return sum ? sum : contractRows(c, terms, summed, second, first, mask);
}

static Value batchReduction(const BatchedOp &batch, ReduceOp op) {
  Value terms = batch.get(op.getInput());
  SmallVector<int64_t> axes = shiftAxes(op.getAxes());
  if (op.getCombiner() == Combiner::Sum && !op.getNonempty())
    if (Value product = contractSum(batch.c, terms, axes))
      return product;
  return batch.c.create<ReduceOp>(op.getCombiner(), terms, axes,
                                  op.getNonempty());
}

/// Keys and values that the rows share are not repeated. The rows become more
/// queries or, where a query's position matters, heads that share those keys.
static SmallVector<Value> batchAttention(const BatchedOp &batch, AttendOp op) {
  Value k = op.getK(), v = op.getV();
  if (!batch.shares({k, v}))
    return batch.rebuild()->getResults();
  Composer &c = batch.c;
  bool asHeads = op.getCausal() || !op.getMasks().empty();
  bool addsHeads = asHeads && getRank(k) == 2;
  if (addsHeads)
    for (Value *shared : {&k, &v}) {
      Shape shape = c.getShape(*shared);
      *shared = c.reshape(*shared, {1, shape[0], shape[1]});
    }

  int64_t axis = getRank(k) - (asHeads ? 3 : 2);
  Size length = batch.getRowShape(op.getQ())[axis];
  auto merge = [&](Value operand) {
    if (addsHeads)
      return batch.get(operand);
    Shape shape = batch.getRowShape(operand);
    shape[axis] = c.mul(shape[axis], batch.size);
    return c.reshape(moveAxis(c, batch.get(operand), 0, axis + 1), shape);
  };
  auto split = [&](Value result) {
    if (addsHeads)
      return result;
    Shape shape = c.getShape(result);
    shape[axis] = length;
    shape.insert(shape.begin() + axis + 1, batch.size);
    return moveAxis(c, c.reshape(result, shape), axis + 1, 0);
  };
  Value q = merge(op.getQ());
  std::optional<double> fill;
  if (op.getFill())
    fill = op.getFill()->convertToDouble();
  Value y =
      AttendOp::compose(c, q, k, v, llvm::map_to_vector(op.getMasks(), merge),
                        op.getScale().convertToDouble(), op.getCausal(), fill);
  return llvm::map_to_vector(y.getDefiningOp()->getResults(), split);
}

void tazza::attachProductBatchRules(MLIRContext &context) {
  attachBatchRule<batchAttention>(context);
  attachBatchRule<batchContraction>(context);
  attachBatchRule<batchReduction>(context);
}
