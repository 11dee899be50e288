//===- Variance.cpp - What differs between the rows of a batch ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Batching/Variance.h"

#include "Requests/Batching/BatchRules.h"
#include "Transforms/InputRules.h"
#include "tazza/Dialect/Regions.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Uneven shapes
//===----------------------------------------------------------------------===//

namespace {
/// Runs an op's rule on stand-ins for its sizes, to see which of them each size
/// of a result comes from. The offset of a slice, say, reaches none.
class UnevenSizeRule final : public ShapeRule {
public:
  UnevenSizeRule(const Variance &variance, ImplicitLocOpBuilder &scratch,
                 Operation *op)
      : ShapeRule(scratch, op->getName().getStringRef()), variance(variance) {}

  Shape getShape(Value tensor) override {
    Shape shape =
        getMixedSizes(cast<ShapedType>(tensor.getType()).getShape(), {});
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!size.isKnown())
        size = addStandIn(variance.getUnevenAxes(tensor) >> axis & 1);
    return shape;
  }

  Size getSize(Value index) override {
    Size size = index;
    return size.getConstant() ? size
                              : addStandIn(variance.getUnevenAxes(index));
  }

  /// Gives the axes for each result.
  SmallVector<Variance::Axes> findUnevenAxes() {
    auto isUneven = [&](Value size) { return uneven.contains(size); };
    for (Operation &op : *builder->getBlock())
      if (llvm::any_of(op.getOperands(), isUneven))
        uneven.insert_range(op.getResults());
    return llvm::map_to_vector(getResults(), [&](const Result &result) {
      Variance::Axes axes = 0;
      // What a rule does not know comes from data.
      for (auto [axis, size] : llvm::enumerate(result.shape))
        if (!size.isKnown() || isUneven(size.getValue()))
          axes |= 1U << axis;
      return axes;
    });
  }

private:
  void addCheck(Value, const Message &) override {}
  void requireValid(ArrayRef<Size>) override {}

  Size addStandIn(bool isUneven) {
    Value size = builder->getBlock()->addArgument(builder->getIndexType(),
                                                  builder->getLoc());
    if (isUneven)
      uneven.insert(size);
    return size;
  }

  const Variance &variance;
  DenseSet<Value> uneven;
};
} // namespace

LogicalResult Variance::markByShapeRule(ShapeRuleOpInterface op) {
  Block scratch;
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  builder.setInsertionPointToEnd(&scratch);
  UnevenSizeRule rule(*this, builder, op);
  if (failed(op.applyShapeRule(rule)) || rule.hasFailed())
    return failure();
  for (auto [result, axes] :
       llvm::zip_equal(op->getResults(), rule.findUnevenAxes()))
    mark(result, axes);
  return success();
}

bool Variance::isConfined(Value value) const {
  if (!varies(value))
    return false;
  Type type = value.getType();
  if (isa<TensorType>(type))
    return getUnevenAxes(value) || getRank(value) >= kMaxRank;
  // An even size of a confined tensor must not become data, or the shapes that
  // are made of it could not be known ahead of the run.
  return !(type.isIndex() || type.isInteger(1)) || !getUnevenAxes(value);
}

//===----------------------------------------------------------------------===//
// Runs
//===----------------------------------------------------------------------===//

Variance::Runs Variance::findRuns(Block &block) const {
  auto confines = [&](ValueRange all) {
    return llvm::any_of(all, [&](Value value) { return isConfined(value); });
  };
  Runs runs;
  Operation *first = nullptr, *last = nullptr;
  bool isNeeded = false;
  auto reach = [&](Operation *from, Operation *user) {
    user = block.findAncestorOpInBlock(*user);
    if (user == &block.back())
      user = user->getPrevNode();
    if (!first)
      first = last = from;
    if (last->isBeforeInBlock(user))
      last = user;
  };

  for (Operation &op : block.without_terminator()) {
    if (confines(op.getResults()) ||
        llvm::any_of(op.getRegions(), [&](Region &region) {
          return confines(getYielded(region));
        })) {
      isNeeded = true;
      reach(&op, &op);
    }
    // A custom rule and the variables that it is for stay in one block.
    for (Value result : op.getResults())
      for (Operation *user : result.getUsers())
        if (isConfined(result) ||
            (isa<VariableOp>(op) && isa<CustomJVPOp, CustomVJPOp>(user)))
          reach(&op, user);
    if (&op != last)
      continue;
    if (std::exchange(isNeeded, false))
      runs[first] = last;
    first = last = nullptr;
  }
  return runs;
}

/// Whatever has to be computed within a run comes out of it as a batch.
void Variance::markRuns(Block &block) {
  for (auto [first, last] : findRuns(block)) {
    SmallPtrSet<Operation *, 16> inside;
    for (Operation &op : llvm::make_range(first->getIterator(),
                                          std::next(last->getIterator()))) {
      auto dim = dyn_cast<tensor::DimOp>(op);
      if (!varies(&op) && !isa<VariableOp>(op) &&
          !(dim && inside.contains(dim.getSource().getDefiningOp())))
        continue;
      inside.insert(&op);
      ops.insert(&op);
      markAll(op.getResults());
    }
  }
}

//===----------------------------------------------------------------------===//
// Following values
//===----------------------------------------------------------------------===//

void Variance::mark(Value value, Axes uneven) {
  Axes possible = 1;
  if (auto type = dyn_cast<RankedTensorType>(value.getType())) {
    possible = 0;
    for (int64_t axis : llvm::seq(type.getRank()))
      possible |= Axes(type.isDynamicDim(axis)) << axis;
  }
  auto [entry, isNew] = values.try_emplace(value, 0);
  Axes merged = entry->second | (uneven & possible);
  if (std::exchange(entry->second, merged) != merged || isNew)
    ++version;
}

void Variance::markAll(ValueRange all) {
  for (Value value : all)
    mark(value);
}

void Variance::follow(ValueRange sources, ValueRange targets) {
  for (auto [source, target] : llvm::zip(sources, targets))
    if (varies(source))
      mark(target, getUnevenAxes(source));
}

/// A carry has the shape of its initial value.
void Variance::followCarries(Operation *loop, ValueRange inits, Region &body,
                             ValueRange carries, bool hasOwnLength) {
  follow(inits, carries);
  for (auto [next, carry] : llvm::zip(getYielded(body), carries))
    if (hasOwnLength || varies(next))
      mark(carry);
  follow(carries, loop->getResults());
}

void Variance::followRegions(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<CheckpointOp, CondOp>([&](auto) {
        if (op->getNumOperands() && varies(op->getOperand(0)))
          markAll(op->getResults());
        for (Region &region : op->getRegions())
          follow(getYielded(region), op->getResults());
      })
      .Case([&](WhileLoopOp loop) {
        Region &body = loop->getRegion(1);
        followCarries(loop, loop.getInits(), body, body.getArguments(),
                      varies(getYielded(loop.getCondition()).front()));
        follow(body.getArguments(), loop.getCondition().getArguments());
      })
      .Case([&](ForiLoopOp loop) {
        Value length = loop.getLength();
        followCarries(loop, loop.getInits(), loop.getRegion(),
                      loop.getCarries(), varies(length));
        for (auto [sequence, row] :
             llvm::zip_equal(loop.getSequences(), loop.getRows()))
          if (varies(sequence))
            mark(row, getUnevenAxes(sequence) >> 1);
        for (auto [output, stacked] :
             llvm::drop_begin(llvm::zip_equal(getYielded(loop.getRegion()),
                                              loop.getResults()),
                              loop.getInits().size()))
          if (varies(output) || varies(length))
            mark(stacked, getUnevenAxes(output) << 1 | getUnevenAxes(length));
      })
      .Case<CustomJVPOp, CustomVJPOp>([&](auto custom) {
        markAll(op->getResults());
        follow(custom.getOutputs(), op->getResults());
        follow(isa<CustomJVPOp>(op) ? ValueRange(custom.getInputs())
                                    : ValueRange(op->getResults()),
               custom.getRule().getArguments());
      })
      .DefaultUnreachable("a request inside a vmap is answered first");
}

LogicalResult Variance::markResults(Operation *op) {
  if (isa<BarrierOp, VariableOp, tensor::CastOp>(op)) {
    follow(op->getOperands(), op->getResults());
    return success();
  }
  bool isUneven =
      isa<ToSizeOp>(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
        return getUnevenAxes(operand);
      });
  if (auto shaped = dyn_cast<ShapeRuleOpInterface>(op);
      shaped && (isUneven || isNamedOp(op)))
    return markByShapeRule(shaped);
  if (auto nest = dyn_cast<linalg::GenericOp>(op)) {
    follow(nest.getOutputs(), op->getResults());
    isUneven = false;
  }
  for (Value result : op->getResults())
    mark(result, isUneven);
  return success();
}

/// Returns the first op that it builds, or else `op`.
static FailureOr<Operation *> writeOutChecks(Operation *op,
                                             OpCounter &counter) {
  Operation *previous = op->getPrevNode();
  ImplicitLocOpBuilder builder(op->getLoc(), op, &counter);
  if (failed(buildChecks(op, builder)))
    return failure();
  return previous ? previous->getNextNode() : &op->getBlock()->front();
}

FailureOr<Operation *> Variance::visit(Operation *op) {
  SetVector<Value> used = getUsedValues(op);
  auto confined = [&](Value value) { return isConfined(value); };
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    if (isConfined(dim.getSource())) {
      ops.insert(op);
      mark(dim, getUnevenAxes(dim.getSource()) >> *dim.getConstantIndex());
    }
    return op->getNextNode();
  }
  if (llvm::none_of(used, [&](Value value) { return varies(value); }))
    return op->getNextNode();

  // A slice becomes a gather or a scatter, which clamps what it has to refuse.
  if (isa<SliceOp, UpdateSliceOp>(op) && llvm::none_of(used, confined) &&
      llvm::any_of(used,
                   [&](Value value) {
                     return value.getType().isIndex() && varies(value);
                   }) &&
      checkedOps.insert(op).second)
    return writeOutChecks(op, counter);
  if (!varies(op) && isBatchedByFormula(op) && llvm::none_of(used, confined) &&
      counter.getCount() <= kMaxPrimitivesPerFunction)
    return decomposeForBatch(op, counter);
  ops.insert(op);
  if (!op->hasTrait<HasSubprograms>()) {
    if (failed(markResults(op)))
      return failure();
    return op->getNextNode();
  }
  for (int64_t seen = -1; std::exchange(seen, version) != version;) {
    followRegions(op);
    for (Region &region : op->getRegions())
      if (failed(visit(region.front())))
        return failure();
  }
  return op->getNextNode();
}

LogicalResult Variance::visit(Block &block) {
  int64_t seen = 0;
  do {
    for (Operation *op = &block.front(); op != &block.back();) {
      FailureOr<Operation *> next = visit(op);
      if (failed(next))
        return failure();
      op = *next;
    }
    seen = version;
    markRuns(block);
  } while (seen != version);
  return success();
}

LogicalResult Variance::analyze(VmapOp op) {
  markAll(op.getBody()->getArguments());
  return visit(*op.getBody());
}
