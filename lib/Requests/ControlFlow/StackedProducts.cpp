//===- StackedProducts.cpp - Takes products out of a loop -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/ControlFlow/StackedProducts.h"

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/Masks.h"
#include "Requests/Patches.h"

using namespace mlir;
using namespace mlir::tazza;

/// With factors so many times larger than the weights, one step's product is
/// large enough to run well, and stacking them would only take memory.
static constexpr int64_t kMaxFactorsPerWeight = 4;

/// Above any label that a contraction has.
static constexpr int64_t kStepLabel = 2 * kMaxRank;

/// The op of the loop's own body that makes a value, if any.
static Operation *getStepOp(ForiLoopOp loop, Value value) {
  return value.getParentBlock() == loop.getBody() ? value.getDefiningOp()
                                                  : nullptr;
}

/// Whether an op moves the elements of its first operand alike in every step.
static bool isFixedMove(Operation *op) {
  if (auto pad = dyn_cast_if_present<PadOp>(op))
    return op->getNumOperands() == 2 && isAllZeros(pad.getValue());
  return isa_and_present<FlipOp, ReshapeOp, SliceOp, TransposeOp,
                         tensor::CastOp>(op) &&
         op->getNumOperands() == 1;
}

/// Whether a value comes from outside the loop, but for a transpose.
static bool isWeight(ForiLoopOp loop, Value value) {
  if (auto transpose = value.getDefiningOp<TransposeOp>())
    value = transpose.getInput();
  return value.getParentBlock() != loop.getBody();
}

static SmallVector<int64_t> withStepLabel(ArrayRef<int64_t> labels) {
  SmallVector<int64_t> extended{kStepLabel};
  llvm::append_range(extended, labels);
  return extended;
}

bool StackedProducts::stackFactors(ValueRange factors, Value weights) {
  Size count = 0;
  for (Value factor : factors) {
    if (isStacked(loop, factor))
      continue;
    if (!steps.varies(factor) || !steps.keepsShape(factor))
      return false;
    count = SizeBuilder().add(count, guessNumElements(factor));
  }
  if (count.getStatic() / kMaxFactorsPerWeight > guessNumElements(weights))
    return false;
  for (Value factor : factors)
    stack(loop, factor);
  return true;
}

bool StackedProducts::prepareToSum(Value term) {
  while (!isStacked(loop, term) && isFixedMove(getStepOp(loop, term)))
    term = term.getDefiningOp()->getOperand(0);
  if (isStacked(loop, term))
    return true;
  Operation *op = getStepOp(loop, term);
  if (auto reduce = dyn_cast_if_present<ReduceOp>(op))
    return reduce.getCombiner() == Combiner::Sum &&
           isStacked(loop, reduce.getInput());
  auto product = dyn_cast_if_present<ContractOp>(op);
  return product && !product.getMask() &&
         stackFactors(product->getOperands(), product);
}

void StackedProducts::takeFromTotal(BlockArgument total,
                                    SmallVectorImpl<Value> &terms) {
  // The sum that was last passed over. Stacking moves the yield's operands.
  AddOp kept;
  auto getUse = [&]() -> OpOperand & {
    return kept ? kept->getOpOperand(0) : getNextCarry(total);
  };
  while (auto sum =
             dyn_cast_if_present<AddOp>(getStepOp(loop, getUse().get()))) {
    if (!sum->hasOneUse())
      return;
    if (!prepareToSum(sum->getOperand(1))) {
      kept = sum;
      continue;
    }
    terms.push_back(sum->getOperand(1));
    getUse().set(sum->getOperand(0));
    sum.erase();
  }
}

SmallVector<SmallVector<Value>>
StackedProducts::takeFromTotals(ArrayRef<BlockArgument> totals) {
  SmallVector<SmallVector<Value>> terms(totals.size());
  // A bias follows once the weights beside it have had its terms stacked.
  for (int round = 0; round < 2; ++round)
    for (auto [total, taken] : llvm::zip_equal(totals, terms))
      takeFromTotal(total, taken);
  return terms;
}

void StackedProducts::prepareToStack(Value value) {
  auto product = dyn_cast_if_present<ContractOp>(getStepOp(loop, value));
  if (product && !product.getMask())
    for (unsigned side : {0, 1})
      if (isWeight(loop, product->getOperand(side)) &&
          stackFactors(product->getOperand(1 - side),
                       product->getOperand(side)))
        return;
  stack(loop, value);
}

Value tazza::sumOverSteps(Composer &c, ForiLoopOp loop, Value term) {
  SmallVector<Operation *> moves;
  for (; !isStacked(loop, term) && isFixedMove(term.getDefiningOp());
       term = moves.back()->getOperand(0))
    moves.push_back(term.getDefiningOp());

  Value sum;
  if (isStacked(loop, term)) {
    sum = c.reduce(Combiner::Sum, getStack(loop, term), 0);
  } else if (auto reduce = term.getDefiningOp<ReduceOp>()) {
    SmallVector<int64_t> axes{0};
    for (int64_t axis : reduce.getAxes())
      axes.push_back(axis + 1);
    sum = c.reduce(Combiner::Sum, getStack(loop, reduce.getInput()), axes);
  } else {
    auto product = term.getDefiningOp<ContractOp>();
    sum = c.contract(
        getStack(loop, product.getLhs()), withStepLabel(product.getLhsLabels()),
        getStack(loop, product.getRhs()), withStepLabel(product.getRhsLabels()),
        product.getResultLabels());
  }
  for (Operation *move : llvm::reverse(moves)) {
    SmallVector<Value> operands{sum};
    if (isa<PadOp>(move))
      operands.push_back(c.scalar(0, getDType(sum)));
    sum = clone(c.getBuilder(), move, move->getResultTypes(), operands)
              ->getResult(0);
  }
  return sum;
}

Value tazza::stackOverSteps(Composer &c, ForiLoopOp loop, Value value) {
  if (isStacked(loop, value))
    return getStack(loop, value);
  auto product = value.getDefiningOp<ContractOp>();
  Value factors[] = {product.getLhs(), product.getRhs()};
  SmallVector<int64_t> labels[] = {llvm::to_vector(product.getLhsLabels()),
                                   llvm::to_vector(product.getRhsLabels())};
  for (auto [factor, own] : llvm::zip_equal(factors, labels)) {
    if (isStacked(loop, factor)) {
      factor = getStack(loop, factor);
      own = withStepLabel(own);
    } else if (Operation *transpose = getStepOp(loop, factor)) {
      factor = c.getBuilder().clone(*transpose)->getResult(0);
    }
  }
  return c.contract(factors[0], labels[0], factors[1], labels[1],
                    withStepLabel(product.getResultLabels()));
}
