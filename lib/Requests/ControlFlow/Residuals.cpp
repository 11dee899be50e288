//===- Residuals.cpp - What a backward pass needs -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/ControlFlow/Residuals.h"

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/Patches.h"
#include "Requests/Rules.h"

using namespace mlir;
using namespace mlir::tazza;

/// A reduction of fewer elements saves too little to be worth its memory.
static constexpr int64_t kMinSavedReduction = 8;

bool tazza::isWorthSaving(Operation *op) {
  if (isa<ContractOp, ConvOp, ConvTransposeOp, OrderOp>(op) ||
      op->hasTrait<HasOwnKernel>() || op->hasTrait<HasSubprograms>())
    return true;
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce)
    return false;
  Shape shape = getMixedSizes(reduce.getInput().getType().getShape(), {});
  Size count = SizeBuilder().product(selectAxes(shape, reduce.getAxes()));
  return count.getConstant().value_or(kMinSavedReduction) >= kMinSavedReduction;
}

Replay::Replay(OpBuilder &builder, ArrayRef<Operation *> ops, IRMapping given)
    : mapping(std::move(given)),
      span{builder.getInsertionPoint()->getPrevNode(),
           &*builder.getInsertionPoint()} {
  for (Operation *op : ops)
    cloneQuietly(builder, *op, mapping);
}

SmallVector<Value> Replay::lookUp(ValueRange originals) const {
  return llvm::map_to_vector(
      originals, [&](Value value) { return mapping.lookupOrDefault(value); });
}

//===----------------------------------------------------------------------===//
// StepAnalysis
//===----------------------------------------------------------------------===//

/// Such an op's rule leaves a size unknown, even on values.
static bool takesSizeFromData(Operation *op) {
  if (!isa<DecomposableOpInterface>(op))
    return false;
  Block scratch;
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  builder.setInsertionPointToEnd(&scratch);
  ShapeRule rule(builder, op->getName().getStringRef());
  return failed(cast<ShapeRuleOpInterface>(op).applyShapeRule(rule)) ||
         llvm::any_of(rule.getResults(), [](const ShapeRule::Result &result) {
           return !llvm::all_of(result.shape, std::mem_fn(&Size::isKnown));
         });
}

/// The sizes that may shape an op's results.
static ValueRange getSizeOperands(Operation *op) {
  if (auto slice = dyn_cast<SliceOp>(op))
    return slice.getSizes();
  return isa<UpdateSliceOp>(op) ? ValueRange() : op->getOperands();
}

static bool isResizable(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type && !type.hasStaticShape();
}

void StepAnalysis::visit(Block &block, bool argumentsResize) {
  for (Value argument : block.getArguments()) {
    varying.insert(argument);
    if (argumentsResize && isResizable(argument))
      resizing.insert(argument);
  }
  for (Operation &op : block)
    visit(&op);
}

void StepAnalysis::visit(Operation *op) {
  auto anyResizes = [&](ValueRange values) {
    return llvm::any_of(values,
                        [&](Value value) { return !keepsShape(value); });
  };
  bool resizes = anyResizes(op->getOperands());
  if (isa<tensor::DimOp>(op)) {
    if (resizes)
      varying.insert(op->getResult(0));
    return;
  }
  // No shape outside the loop can depend on data that is read inside.
  if (isa<ToSizeOp>(op) || llvm::any_of(getUsedValues(op), [&](Value value) {
        return varies(value);
      }))
    varying.insert_range(op->getResults());

  resizes |= llvm::any_of(getSizeOperands(op), [&](Value operand) {
    return operand.getType().isIndex() && varies(operand);
  });
  for (Region &body : getBodies(op)) {
    visit(body.front(), resizes);
    resizes |= anyResizes(getYielded(body));
  }
  if (llvm::any_of(op->getResults(), isResizable) &&
      (resizes || takesSizeFromData(op)))
    resizing.insert_range(
        llvm::make_filter_range(op->getResults(), isResizable));
}

//===----------------------------------------------------------------------===//
// Residuals
//===----------------------------------------------------------------------===//

/// Whether a backward loop would have to save a tensor to see it again.
static bool lastsOneStep(Value value) {
  Operation *owner = value.getParentBlock()->getParentOp();
  if (auto loop = dyn_cast<ForiLoopOp>(owner))
    return !llvm::is_contained(loop.getRows(), value);
  return owner->getParentOfType<ForiLoopOp>() != nullptr;
}

/// Floats may round otherwise when they are computed again, but a branch or an
/// index that they decide must stay the same.
static bool isDecision(Operation *op) {
  auto isFloatTensor = [](Value value) {
    return isa<TensorType>(value.getType()) && isFloat(value);
  };
  return op->getNumResults() == 1 && isa<TensorType>(op->getResultTypes()[0]) &&
         getRank(op->getResult(0)) == 0 && !isFloat(op->getResult(0)) &&
         llvm::any_of(op->getOperands(), isFloatTensor);
}

/// The results that are saved, should they be needed.
static DenseSet<Value> findWorthSaving(Block &forward,
                                       function_ref<bool(Value)> canSave) {
  // A small part of a `passing` value is saved in place of the whole.
  DenseSet<Value> worthy, passing;
  auto isPassing = [&](Value value) {
    if (!isa<TensorType>(value.getType()))
      return false;
    Operation *source = value.getDefiningOp();
    return source && source->getBlock() == &forward ? passing.contains(value)
                                                    : lastsOneStep(value);
  };
  for (Operation &op : forward.without_terminator()) {
    bool picksPart = isa<GatherOp, SliceOp>(op) &&
                     isPassing(op.getOperand(0)) &&
                     mayBeSmallPart(op.getResult(0), op.getOperand(0));
    // The sum of two products is saved in place of both.
    bool continuesEpilogue =
        isa<PointwiseOpInterface>(op) &&
        llvm::any_of(op.getOperands(), [&](Value operand) {
          return worthy.contains(operand) && !passing.contains(operand) &&
                 hasOneReader(operand) &&
                 getDType(operand) == getDType(op.getResult(0));
        });
    bool isWorthy =
        picksPart || continuesEpilogue || isWorthSaving(&op) || isDecision(&op);
    for (Value result : op.getResults()) {
      if (isWorthy && canSave(result))
        worthy.insert(result);
      if (!getBodies(&op).empty() ||
          (!worthy.contains(result) &&
           llvm::any_of(op.getOperands(), isPassing)))
        passing.insert(result);
    }
  }
  return worthy;
}

Residuals::Residuals(Block &forward, Block &backward,
                     function_ref<bool(Value)> canSave)
    : forward(&forward), backward(&backward) {
  DenseSet<Value> worthy = findWorthSaving(forward, canSave), read;
  forEachUse([&](OpOperand &use) { read.insert(use.get()); });
  auto isRead = [&](Value value) { return read.contains(value); };
  for (Operation &op : llvm::reverse(forward)) {
    auto results = llvm::make_filter_range(op.getResults(), isRead);
    if (llvm::all_of(results,
                     [&](Value result) { return worthy.contains(result); })) {
      llvm::append_range(needed, results);
      continue;
    }
    recomputed.push_back(&op);
    read.insert_range(getUsedValues(&op));
    // A higher order must find the whole path that a rule stands for.
    if (hasCustomRule(&op))
      for (Operation *inner : RuledPart(&op).ops)
        for (Value result : inner->getResults())
          worthy.erase(result);
  }
  std::reverse(recomputed.begin(), recomputed.end());
  llvm::append_range(needed,
                     llvm::make_filter_range(forward.getArguments(), isRead));
}

void Residuals::forEachUse(function_ref<void(OpOperand &)> visit) {
  backward->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (use.get().getParentBlock() == forward)
        visit(use);
  });
}

void Residuals::supply(OpBuilder &builder,
                       function_ref<Value(Value)> getStandIn) {
  IRMapping standIns;
  for (Value value : needed)
    standIns.map(value, getStandIn(value));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(backward);
  Replay replay(builder, recomputed, std::move(standIns));
  forEachUse(
      [&](OpOperand &use) { use.set(replay.mapping.lookup(use.get())); });
}
