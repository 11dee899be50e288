//===- RegionEdits.cpp - Reads and extends ops with regions ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/ControlFlow/RegionEdits.h"

#include "Transforms/Decompose.h"

using namespace mlir;
using namespace mlir::tazza;

MutableArrayRef<Region> tazza::getBodies(Operation *op) {
  if (isa<CheckpointOp, CondOp, ForiLoopOp>(op))
    return op->getRegions();
  if (auto loop = dyn_cast<WhileLoopOp>(op))
    return loop.getBody();
  return {};
}

/// A `tazza.fori_loop` has its index first.
static unsigned getFirstCarryNumber(Operation *loop) {
  return isa<ForiLoopOp>(loop) ? 1 : 0;
}

ValueRange tazza::getCarries(Operation *op) {
  if (!isa<ForiLoopOp, WhileLoopOp>(op))
    return {};
  return getBodies(op).front().getArguments().slice(getFirstCarryNumber(op),
                                                    getInits(op).size());
}

BlockArgument tazza::addCarry(Operation *loop, Value init, Type type) {
  unsigned position = getInits(loop).size();
  if (auto counted = dyn_cast<ForiLoopOp>(loop))
    counted.getInitsMutable().append(init);
  else
    cast<WhileLoopOp>(loop).getInitsMutable().append(init);
  BlockArgument carry;
  for (Region &region : loop->getRegions())
    carry = region.insertArgument(getFirstCarryNumber(loop) + position, type,
                                  loop->getLoc());
  carry.getOwner()->back().insertOperands(position, carry);
  return carry;
}

OpOperand &tazza::getNextCarry(BlockArgument carry) {
  Block *body = carry.getOwner();
  return body->back().getOpOperand(carry.getArgNumber() -
                                   getFirstCarryNumber(body->getParentOp()));
}

BlockArgument tazza::addSequence(ForiLoopOp loop, Value sequence,
                                 Type rowType) {
  loop.getSequencesMutable().append(sequence);
  return loop.getBody()->addArgument(rowType, loop.getLoc());
}

static OperandRange getOutputRows(ForiLoopOp loop) {
  return getYielded(loop.getRegion()).drop_front(loop.getInits().size());
}

bool tazza::isStacked(ForiLoopOp loop, Value value) {
  return llvm::is_contained(loop.getRows(), value) ||
         llvm::is_contained(getOutputRows(loop), value);
}

void tazza::stack(ForiLoopOp loop, Value value) {
  if (!isStacked(loop, value))
    addYielded(loop.getRegion(), value);
}

Value tazza::getStack(ForiLoopOp loop, Value value) {
  for (auto [sequence, row] :
       llvm::zip_equal(loop.getSequences(), loop.getRows()))
    if (row == value)
      return sequence;
  OperandRange rows = getOutputRows(loop);
  return loop.getResult(loop.getInits().size() +
                        (llvm::find(rows, value) - rows.begin()));
}

void tazza::addYielded(Region &region, Value value) {
  Operation &yield = region.front().back();
  yield.insertOperands(yield.getNumOperands(), value);
}

Type tazza::getYieldedType(Operation *op, unsigned position) {
  if (ValueRange carries = getCarries(op); position < carries.size())
    return carries[position].getType();
  auto type = cast<RankedTensorType>(
      getYielded(getBodies(op).front())[position].getType());
  auto loop = dyn_cast<ForiLoopOp>(op);
  if (!loop)
    return type;
  SmallVector<int64_t> shape{Size(loop.getLength()).getStatic()};
  llvm::append_range(shape, type.getShape());
  return type.clone(shape);
}

Operation *tazza::rebuild(OpBuilder &builder, Operation *op, TypeRange types) {
  Operation *rebuilt = Operation::create(
      op->getLoc(), op->getName(), types, op->getOperands(),
      op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
      /*successors=*/{}, op->getNumRegions());
  for (auto [to, from] :
       llvm::zip_equal(rebuilt->getRegions(), op->getRegions()))
    to.takeBody(from);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(op);
  return builder.insert(rebuilt);
}

Operation *tazza::rebuildWithAllResults(OpBuilder &builder, Operation *op) {
  SmallVector<Type> types(op->getResultTypes());
  while (types.size() < getYielded(getBodies(op).front()).size())
    types.push_back(getYieldedType(op, types.size()));
  return rebuild(builder, op, types);
}

Operation *tazza::cloneQuietly(OpBuilder &builder, Operation &op,
                               IRMapping &mapping) {
  auto isReport = llvm::IsaPred<CheckNaNsOp, CheckOp, PrintOp>;
  if (isReport(&op))
    return nullptr;
  Operation *copy = builder.clone(op, mapping);
  copy->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    // A rule has not run yet.
    if (isa<CustomJVPOp, CustomVJPOp>(inner))
      return WalkResult::skip();
    if (!isReport(inner))
      return WalkResult::advance();
    inner->erase();
    return WalkResult::skip();
  });
  return copy;
}

void tazza::dissolve(Operation *op) {
  SmallVector<Value> values;
  if (auto checkpoint = dyn_cast<CheckpointOp>(op)) {
    Block *body = checkpoint.getBody();
    values = llvm::to_vector(body->back().getOperands());
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           body->getOperations(), body->begin(),
                                           body->back().getIterator());
  } else {
    values = llvm::to_vector(op->getOperands().take_front(op->getNumResults()));
  }
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  replaceWithCompatible(op, values, builder);
}
