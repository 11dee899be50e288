//===- SortingRules.cpp - Derivatives of sorts ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A derivative moves as its element does. Of equal elements, each thus takes
// that of the place which a stable sort gives it.

#include "Requests/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

/// Where among all of the input's elements each of the results' comes from.
static Value findSortedSources(Composer &c, OrderOp op) {
  Shape rows = c.getShape(op.getInput());
  Size length = rows.pop_back_val();
  Value starts = c.apply<MultiplyOp>(c.iota(rows), c.fromSize(length));
  return c.apply<AddOp>(op.getIndices(),
                        c.broadcastLike(starts,
                                        getOtherAxes(std::ssize(rows), {}),
                                        op.getIndices()));
}

namespace {
struct OrderForward
    : ForwardRuleOpInterface::ExternalModel<OrderForward, OrderOp> {
  SmallVector<Value> pushForward(Operation *op, Composer &c,
                                 ArrayRef<Value> tangents) const {
    Value sources = findSortedSources(c, cast<OrderOp>(op));
    Value moved = moveWithMask(c, tangents[0], [&](Value whole) {
      Value flat = c.reshape(whole, c.product(c.getShape(whole)));
      return c.create<GatherOp>(flat, sources, 0);
    });
    return {moved, Value()};
  }
};

struct OrderReverse
    : ReverseRuleOpInterface::ExternalModel<OrderReverse, OrderOp> {
  Value pullBack(Operation *op, Composer &c, ArrayRef<Value> cotangents,
                 unsigned) const {
    auto order = cast<OrderOp>(op);
    Shape shape = c.getShape(order.getInput());
    Size numTaken = c.product(c.getShape(order.getIndices()));
    Value sources = c.reshape(findSortedSources(c, order), numTaken);
    auto putBack = [&](Value taken) {
      Value zeros = c.broadcast(c.scalar(0, getDType(taken)), {},
                                {1, c.product(shape), 1});
      Value updates = c.reshape(taken, {1, numTaken, 1});
      return c.reshape(c.create<ScatterOp>(updates, sources, zeros), shape);
    };
    // What is left out is zero by choice, as behind a `where`.
    Masked seed = Masked::split(cotangents[0]);
    if (!seed.mask && order.getCount())
      seed.mask = c.broadcastLike(c.scalar(1, c.getBuilder().getI1Type()), {},
                                  seed.value);
    Value mask = seed.mask ? putBack(seed.mask) : Value();
    return Masked{mask, putBack(seed.value)}.join(c);
  }
};
} // namespace

void tazza::settlePartitions(func::FuncOp function) {
  WalkResult found = function.walk([](Operation *op) {
    return isa<JVPOp, VJPOp>(op) ? WalkResult::interrupt()
                                 : WalkResult::advance();
  });
  if (!found.wasInterrupted())
    return;
  function.walk([](PartitionOp op) {
    // Indices have no derivative, so only their region is ever copied.
    if (op.getValues().use_empty() && isa<func::FuncOp>(op->getParentOp()))
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    Value values = SortOp::create(b, op.getType(0), op.getX(), op.getAxis());
    Value indices =
        ArgsortOp::create(b, op.getType(1), op.getX(), op.getAxis());
    op->replaceAllUsesWith(ValueRange{values, indices});
    op.erase();
  });
}

void tazza::attachSortingRules(MLIRContext &context) {
  OrderOp::attachInterface<OrderForward, OrderReverse>(context);
}
