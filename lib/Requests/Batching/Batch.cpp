//===- Batch.cpp - What the rules of batching work with -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Batching/Batch.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace mlir;
using namespace mlir::tazza;

SmallVector<int64_t> tazza::shiftAxes(ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [](int64_t axis) { return axis + 1; });
}

SmallVector<int64_t> tazza::withBatchAxis(ArrayRef<int64_t> axes) {
  SmallVector<int64_t> all = shiftAxes(axes);
  all.insert(all.begin(), 0);
  return all;
}

Value tazza::moveAxis(Composer &c, Value tensor, int64_t from, int64_t to) {
  SmallVector<int64_t> order = getOtherAxes(getRank(tensor), from);
  order.insert(order.begin() + to, from);
  return c.transpose(tensor, order);
}

//===----------------------------------------------------------------------===//
// Batch
//===----------------------------------------------------------------------===//

RankedTensorType Batch::getType(Type row) const {
  SmallVector<int64_t> shape{size.getStatic()};
  if (auto tensor = dyn_cast<RankedTensorType>(row))
    llvm::append_range(shape, tensor.getShape());
  return RankedTensorType::get(shape, row.isIndex()
                                          ? c.getBuilder().getI64Type()
                                          : getElementTypeOrSelf(row));
}

Shape Batch::getShape(ArrayRef<Size> row) const {
  Shape shape{size};
  llvm::append_range(shape, row);
  return shape;
}

Value Batch::toTensor(Value value) const {
  if (isa<TensorType>(value.getType()))
    return value;
  if (value.getType().isIndex())
    return c.fromSize(value);
  return c.cast(c.fromSize(c.select(value, 1, 0)), value.getType());
}

Value Batch::repeat(Value shared) const {
  shared = toTensor(shared);
  Shape shape = getShape(c.getShape(shared));
  // Derivatives come before any folding, and look through one broadcast only.
  if (auto broadcast = shared.getDefiningOp<BroadcastOp>())
    return c.broadcast(broadcast.getInput(), shiftAxes(broadcast.getAxes()),
                       shape);
  return c.broadcast(shared, getOtherAxes(std::ssize(shape), 0), shape);
}

Value Batch::chooseRows(Value conditions, Value onTrue, Value onFalse) const {
  return c.where(c.broadcastLike(conditions, 0, onTrue), onTrue, onFalse);
}

Value Batch::findFirst(Value conditions) const {
  Value numbers = c.iota(size);
  return c.reduceAll(Combiner::Min,
                     c.where(conditions, numbers, c.fromSize(size)));
}

void Batch::check(ArrayRef<RowCheck> checks) const {
  if (checks.empty())
    return;
  Value passes = checks.front().conditions;
  for (const RowCheck &check : checks.drop_front())
    passes = c.apply<BitwiseAndOp>(passes, check.conditions);
  Value first = findFirst(c.create<InvertOp>(passes));
  // A row of zeros beyond the last is picked if none fails.
  auto pick = [&](Value batch) {
    Value padded = c.padWithZeros(batch, Size(0), Size(1));
    return c.toInt64(c.create<GatherOp>(padded, first, 0));
  };
  SmallVector<Value> picked;
  for (const RowCheck &check : checks) {
    picked.push_back(pick(c.create<InvertOp>(check.conditions)));
    for (Value value : check.values)
      picked.push_back(value.getType().isIndex() ? value : pick(value));
  }
  // Sizes that are read one after another share a kernel.
  for (Value &value : picked)
    if (!value.getType().isIndex())
      value = c.materialize(c.toSize(value));

  ArrayRef<Value> rest = picked;
  for (const RowCheck &check : checks) {
    Value holds = c.materializeCondition(c.equal(rest.consume_front(), 0));
    CheckOp::create(c.getBuilder(), check.location, holds, check.kind,
                    check.message, rest.take_front(check.values.size()));
    rest = rest.drop_front(check.values.size());
  }
}

//===----------------------------------------------------------------------===//
// BatchedOp
//===----------------------------------------------------------------------===//

Value BatchedOp::find(Value operand) const {
  for (auto [candidate, batch] : llvm::zip_equal(op->getOperands(), batches))
    if (candidate == operand)
      return batch;
  return {};
}

Value BatchedOp::get(Value operand) const {
  Value batch = find(operand);
  return batch ? batch : repeat(operand);
}

Shape BatchedOp::getRowShape(Value operand) const {
  if (Value batch = find(operand))
    return Shape(llvm::drop_begin(c.getShape(batch)));
  return c.getShape(operand);
}

bool BatchedOp::shares(ValueRange operands) const {
  return llvm::none_of(operands, [&](Value operand) { return find(operand); });
}

bool BatchedOp::sharesSizes() const {
  return llvm::equal(
      op->getOperandTypes(), batches,
      [](Type type, Value batch) { return isa<TensorType>(type) || !batch; });
}

Operation *BatchedOp::rebuild(ValueRange operands) const {
  SmallVector<Type> types = llvm::map_to_vector(
      op->getResultTypes(), [&](Type type) -> Type { return getType(type); });
  return clone(c.getBuilder(), op, types, operands);
}

Operation *BatchedOp::rebuild() const {
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, batch] : llvm::zip_equal(operands, batches))
    if (isa<TensorType>(operand.getType()))
      operand = batch ? batch : repeat(operand);
  return rebuild(operands);
}
