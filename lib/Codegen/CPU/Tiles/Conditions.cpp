//===- Conditions.cpp - Terms that a condition leaves out -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Tiles/Conditions.h"

#include "Codegen/CPU/Tiles/RegisterTile.h"
#include "Codegen/CPU/Tiles/Sums.h"
#include "Dispatch/Buffers.h"

using namespace mlir;
using namespace mlir::tazza;

static void setFlag(ImplicitLocOpBuilder &b, Value flag, bool isSet) {
  memref::StoreOp::create(b,
                          arith::ConstantIntOp::create(b, isSet, /*width=*/8),
                          flag, SizeBuilder(b).materialize(0));
}

ConditionGuard::ConditionGuard(BlockedNest &nest)
    : nest(nest), b(nest.b), product(nest.kernel.getProductSum()) {
  if (!product.getCondition() || !isa<FloatType>(product.getType()))
    return;
  flag = allocateBuffer(b, Size(1), b.getI8Type());
  setFlag(b, flag, false);
}

void ConditionGuard::inspect(ValueRange sums) {
  if (!flag)
    return;
  SmallVector<Value> totals(sums);
  for (size_t next = 0; next + 1 < totals.size(); next += 2)
    totals.push_back(addElements(b, totals[next], totals[next + 1]));
  nest.when(hasSpecialLane(b, totals.back()), [&] { setFlag(b, flag, true); });
}

Value ConditionGuard::sumOver(ArrayRef<unsigned> loops, Value total,
                              Visitor add) {
  if (loops.empty()) {
    Vectorizer body = nest.at(nest.columns.back(), 1);
    return add(body, total);
  }
  BlockedNest::Loop &loop = nest.loops[loops.front()];
  return nest.repeat(
      0, loop.extent, 1, total, [&](Size position, ValueRange totals) {
        loop.position = position;
        return SmallVector{sumOver(loops.drop_front(), totals[0], add)};
      })[0];
}

/// Most special sums are no fault of the condition's.
Size ConditionGuard::hasSpecialFactor() {
  const Factor &rhs = nest.plan.analysis->factors[1];
  LoopList moving;
  for (auto [number, loop] : llvm::enumerate(nest.plan.loops)) {
    nest.loops[number].position = 0;
    if (rhs.dependsOn(loop.getStepDim()))
      moving.push_back(number);
  }
  Value zeros = LaneBuilder(b, 1).zeros(product.getType());
  auto addZero = [&](Vectorizer &body, Value total) {
    Value element = body.emitAlone(rhs.element);
    return addElements(b, total, multiplyElements(b, element, zeros));
  };
  return hasSpecialLane(b, sumOver(moving, zeros, addZero));
}

void ConditionGuard::repair() {
  if (!flag)
    return;
  SizeBuilder &math = nest.math;
  Value isSet = arith::TruncIOp::create(
      b, b.getI1Type(), memref::LoadOp::create(b, flag, math.materialize(0)));
  using Values = ControlFlowBuilder::Values;
  Size isNeeded = nest.choose(
      isSet, [&] { return Values{hasSpecialFactor().getValue()}; },
      [&] { return Values{isSet}; })[0];

  auto addTerm = [&](Vectorizer &body, Value total) -> Value {
    Value lhs = body.emitAlone(product.getLhs());
    Value term = multiplyElements(b, lhs, body.emitAlone(product.getRhs()));
    Value sum = addElements(b, total, widenTerms(b, term));
    return arith::SelectOp::create(b, body.emitAlone(product.getCondition()),
                                   sum, total);
  };
  Size numResults = nest.multiply(nest.parallel, &BlockedNest::Loop::extent);
  Size numTasks = math.select(isNeeded, math.min(numResults, nest.maxTasks), 0);
  nest.forEachTask(numTasks, [&](Size task) {
    Span share = nest.getShare(numResults, numTasks, task);
    nest.repeat(share.begin, share.length, 1, [&](Size result) {
      nest.moveTo(nest.parallel, result);
      Value zeros = LaneBuilder(b, 1).zeros(product.getType());
      Value total = sumOver(nest.summed, widenTerms(b, zeros), addTerm);
      nest.runTo(nest.summed, 0);
      emitEpilogue(nest, narrowTotals(b, total, zeros.getType()), {});
    });
  });
}
