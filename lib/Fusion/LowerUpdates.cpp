//===- LowerUpdates.cpp - Orders reads ahead of updates -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/FunctionLowering.h"
#include "Support/HostFlow.h"

using namespace mlir;
using namespace mlir::tazza;

/// Whether the op's result is usually worth less memory than what it reads.
static bool condenses(Operation *op) {
  return op->getNumResults() > 1 || op->hasTrait<HasSubprograms>() ||
         isa<ContractOp, GatherOp, ReduceOp, ScanOp, ScatterOp, SliceOp,
             UpdateSliceOp>(op);
}

namespace {
/// Follows a tensor through the ops ahead of its update that are not in memory.
class PendingReads {
public:
  PendingReads(Memory &memory, Operation *update)
      : memory(memory), update(update) {}

  SmallVector<Value> find(Value tensor);

private:
  /// The ops of the update's block that take `value`, and have yet to run.
  SmallVector<Operation *> getPendingUsers(Value value) const;

  Memory &memory;
  Operation *update;
};
} // namespace

SmallVector<Operation *> PendingReads::getPendingUsers(Value value) const {
  SmallVector<Operation *> users;
  for (Operation *inner : value.getUsers()) {
    Operation *user = update->getBlock()->findAncestorOpInBlock(*inner);
    if (!user || user == update || isa<tensor::DimOp, ToSizeOp>(user) ||
        (user->getNumResults() == 0 && user->isBeforeInBlock(update)))
      continue;
    // The old ops of a region that has been lowered are still there.
    if (isLoopOrBranch(user))
      continue;
    Value made = user->getNumResults() > 0 ? user->getResult(0) : Value();
    if (!made || Memory::getViewed(made) == Memory::getViewed(value) ||
        !memory.contains(made))
      users.push_back(user);
  }
  return users;
}

SmallVector<Value> PendingReads::find(Value tensor) {
  SetVector<Value> reached;
  reached.insert(Memory::getViewed(tensor));
  DenseSet<Value> live;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < reached.size(); ++next)
    for (Operation *user : getPendingUsers(reached[next]))
      if (user->isBeforeInBlock(update))
        reached.insert_range(user->getResults());

  SmallVector<Value> values(reached.getArrayRef().drop_front());
  llvm::sort(values, [](Value lhs, Value rhs) {
    return lhs.getDefiningOp()->isBeforeInBlock(rhs.getDefiningOp());
  });
  DenseSet<Value> outlasting;
  for (Value value : llvm::reverse(values)) {
    for (Operation *user : getPendingUsers(value)) {
      if (update->isBeforeInBlock(user))
        outlasting.insert(value);
      if (update->isBeforeInBlock(user) ||
          llvm::any_of(user->getResults(),
                       [&](Value made) { return live.contains(made); }))
        live.insert(value);
    }
  }

  // Those that are stored shield the ones that are made of them.
  DenseSet<Operation *> exposed(llvm::from_range, getPendingUsers(reached[0]));
  SmallVector<Value> reads;
  for (Value value : values) {
    Operation *op = value.getDefiningOp();
    if (!live.contains(value) || !exposed.contains(op))
      continue;
    if (condenses(op) ||
        (outlasting.contains(value) && isa<PointwiseOpInterface>(op)))
      reads.push_back(value);
    else
      exposed.insert_range(getPendingUsers(value));
  }
  return reads;
}

SmallVector<Value> FunctionLowering::findPendingReads(Value tensor,
                                                      Operation *update) {
  return PendingReads(memory, update).find(tensor);
}

/// The ops that read `tensor` on behalf of `value`, and are not in memory.
static SetVector<Operation *> findReadersFor(Value value, Value tensor,
                                             const Memory &memory) {
  SetVector<Operation *> readers;
  SetVector<Value> sources;
  sources.insert(value);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < sources.size(); ++next) {
    if (!isa<TensorType>(sources[next].getType()) ||
        memory.contains(sources[next]))
      continue;
    Operation *op = sources[next].getDefiningOp();
    sources.insert_range(op->getOperands());
    if (llvm::is_contained(
            llvm::map_range(op->getOperands(), Memory::getViewed),
            Memory::getViewed(tensor)))
      readers.insert(op);
  }
  return readers;
}

void FunctionLowering::lower(ScatterOp op) {
  SmallVector<Value> first = findPendingReads(op.getInput(), op);
  first.push_back(op.getInput());
  bringToMemory(first);
  if (!findReadersFor(op.getUpdates(), op.getInput(), memory).empty())
    fuse(op.getUpdates());
  fuse(op.getResult());
}

static SmallVector<OpFoldResult> getMixed(Builder &b, ArrayRef<Size> sizes) {
  return getMixedValues(getStaticSizes(sizes), getDynamicSizes(sizes), b);
}

/// An empty slice may start at the end of its axis, which upstream refuses of a
/// static offset.
static SmallVector<OpFoldResult> materializeOffsets(ImplicitLocOpBuilder &b,
                                                    ArrayRef<Size> offsets) {
  return llvm::to_vector_of<OpFoldResult>(SizeBuilder(b).materialize(offsets));
}

Value FunctionLowering::insertSlice(Value part, Value whole,
                                    const Shape &offsets, const Shape &shape,
                                    ArrayRef<int64_t> steps) {
  return tensor::InsertSliceOp::create(
      builder, memory.getAs(part, shape), whole,
      materializeOffsets(builder, offsets), getMixed(builder, shape),
      getAsIndexOpFoldResult(builder.getContext(), steps));
}

void FunctionLowering::lower(UpdateSliceOp op) {
  SmallVector<Value> first = findPendingReads(op.getInput(), op);
  first.push_back(op.getInput());
  bringToMemory(first);
  auto getOffsets = [&](auto slice) {
    return llvm::map_to_vector<4>(
        getMixedSizes(slice.getStaticOffsets(), slice.getOffsets()),
        [&](Size size) { return sizes.resolve(size); });
  };
  Shape offsets = getOffsets(op), shape = sizes.getShape(op.getUpdate());
  builder.setLoc(op.getLoc());
  Value whole = memory.get(op.getInput());

  // As an operand of the nest, the old slice is seen to be the one it writes.
  for (Operation *reader :
       findReadersFor(op.getUpdate(), op.getInput(), memory)) {
    auto slice = dyn_cast<SliceOp>(reader);
    if (slice && slice.getInput() == op.getInput() &&
        getOffsets(slice) == offsets && sizes.getShape(slice) == shape &&
        slice.getSteps() == op.getSteps())
      memory.add(
          slice,
          tensor::ExtractSliceOp::create(
              builder, whole, materializeOffsets(builder, offsets),
              getMixed(builder, shape),
              getAsIndexOpFoldResult(builder.getContext(), op.getSteps())),
          shape);
  }
  fuse(op.getUpdate());
  builder.setLoc(op.getLoc());
  memory.add(op,
             insertSlice(op.getUpdate(), whole, offsets, shape, op.getSteps()),
             sizes.getShape(op));
  counter.addStored(op);
}
