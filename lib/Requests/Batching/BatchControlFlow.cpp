//===- BatchControlFlow.cpp - Branches and loops on batches ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Where rows disagree on a branch or on the number of steps, all of them run
// the region, and the results of those that are *idle* are dropped. An idle row
// must not fail a check, loop for ever, or put a NaN into a gradient. So it
// runs on the values of a row that is not idle: whatever then goes wrong would
// have gone wrong in that row too. No check, and no region further in, needs a
// mask.

#include "Requests/Batching/BatchRules.h"
#include "Requests/Batching/Batcher.h"

#include "Transforms/InputRules.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Idle rows
//===----------------------------------------------------------------------===//

/// Whether a region cannot fail, and takes no more than a pass over each row
/// even if what the rows share is repeated for each. It then fuses with the
/// choice of its results.
static bool isLight(Region &region, const Variance &variance) {
  auto isPlain = [](Value operand) {
    if (isa<TensorType>(operand.getType()))
      return getRank(operand) < kMaxRank;
    auto dim = operand.getDefiningOp<tensor::DimOp>();
    return dim || matchPattern(operand, m_Constant());
  };
  return llvm::all_of(region.getOps(), [&](Operation &op) {
    if (isa<FromSizeOp>(op))
      return true;
    if (!llvm::all_of(op.getOperands(), isPlain) ||
        !llvm::all_of(op.getResults(), isPlain))
      return false;
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return variance.varies(&op) && getRank(reduce.getInput()) <= 1 &&
             !reduce.getNonempty();
    if (auto slice = dyn_cast<SliceOp>(op))
      return variance.varies(&op) && op.getNumOperands() == 1 &&
             slice.getInput().getType().hasStaticShape();
    return isElementwise(&op) ||
           isa<BroadcastOp, ConcatenateOp, ConstantOp, FlipOp, IotaOp,
               ReshapeOp, TransposeOp, YieldOp, arith::ConstantOp,
               tensor::CastOp, tensor::DimOp>(op);
  });
}

/// Whether some row's values could make a region fail, or never end.
static bool mayFailInRow(Region &region, const Variance &variance) {
  return llvm::any_of(region.getOps(), [&](Operation &op) {
    return variance.varies(&op) &&
           (op.getNumRegions() || isa<DecomposableOpInterface>(op)
                ? !isa<BatchRuleOpInterface>(op)
                : llvm::any_of(op.getOperands(), [&](Value operand) {
                    return !isa<TensorType>(operand.getType()) &&
                           variance.varies(operand);
                  }));
  });
}

Batcher::Values Batcher::runWhere(Value wanted, Idling idling, Region &region,
                                  ArrayRef<Binding> arguments) const {
  Batcher inner(*this, variance, counter);
  inner.active = active ? c.apply<BitwiseAndOp>(active, wanted) : wanted;
  Value model = idling == Idling::Copying ? repeat(findFirst(wanted)) : Value();
  auto lend = [&](Value source, Binding binding) {
    auto [value, isBatch] = binding;
    bool isFloat = isa<TensorType>(value.getType()) &&
                   isa<FloatType>(getDType(value)) &&
                   !matchPattern(value, m_Constant());
    if (idling == Idling::Held ? !isFloat : !(model && isBatch)) {
      inner.bindings[source] = binding;
      return;
    }
    Value own = isBatch ? value : repeat(value);
    Value idle = isFloat ? c.create<StopGradientOp>(own) : own;
    if (model)
      idle = c.create<GatherOp>(idle, model, 0);
    inner.bindBatch(source, chooseRows(wanted, own, idle));
  };

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  for (Value source : captured)
    lend(source, lookUp(source));
  for (auto [source, binding] :
       llvm::zip_equal(region.getArguments(), arguments))
    lend(source, binding);
  inner.run(region.front());
  return inner.getBatches(getYielded(region));
}

Batcher::Values Batcher::chooseRows(Value conditions, ValueRange onTrue,
                                    ValueRange onFalse) const {
  Values chosen;
  for (auto [first, second] : llvm::zip_equal(onTrue, onFalse))
    chosen.push_back(chooseRows(conditions, first, second));
  return chosen;
}

//===----------------------------------------------------------------------===//
// Rows that disagree
//===----------------------------------------------------------------------===//

static int64_t countNestedOps(Region &region) {
  int64_t count = 0;
  region.walk([&](Operation *) { ++count; });
  return count;
}

Batcher::Values Batcher::branchByRow(CondOp op) const {
  struct Branch {
    Region *region;
    Value rows;
    bool isLight;
  };
  auto describe = [&](Region &region, Value rows) {
    return Branch{&region, rows, isLight(region, variance)};
  };
  Value conditions = getBatch(op.getCondition());
  Branch major = describe(op.getThenRegion(), conditions);
  Branch minor = describe(op.getElseRegion(), c.create<InvertOp>(conditions));
  auto weigh = [](const Branch &branch) {
    return std::pair(!branch.isLight, countNestedOps(*branch.region));
  };
  if (weigh(major) < weigh(minor))
    std::swap(major, minor);

  auto take = [&](const Branch &branch) {
    return runWhere(branch.rows,
                    branch.isLight ? Idling::Held : Idling::Copying,
                    *branch.region);
  };
  auto isTaken = [&](const Branch &branch) {
    return c.compare(Predicate::LT, findFirst(branch.rows), c.fromSize(size));
  };
  SmallVector<Type> types = getTypesLike(op.getResults());
  if (minor.isLight) {
    Values rest = take(minor);
    auto merge = [&] { return chooseRows(major.rows, take(major), rest); };
    return major.isLight
               ? merge()
               : choose(isTaken(major), types, merge, [&] { return rest; });
  }
  // Only a branch can tell the shapes of the results, so where no row takes
  // the larger, a second copy of the smaller stands in.
  auto takeBoth = [&] {
    Values most = take(major);
    return choose(
        isTaken(minor), types,
        [&] { return chooseRows(major.rows, most, take(minor)); },
        [&] { return most; });
  };
  return choose(isTaken(major), types, takeBoth, [&] {
    return runWhere(minor.rows, Idling::Freely, *minor.region);
  });
}

Batcher::Values Batcher::repeatByRow(WhileLoopOp op) const {
  auto asBindings = [](ValueRange batches) {
    return llvm::map_to_vector(
        batches, [](Value batch) { return Binding{batch, true}; });
  };
  // A row that is done is tested again, on the carries that ended it.
  auto withTest = [&](Values carries, Value rows) {
    Values goOn =
        runWhere(rows, Idling::Freely, op.getCondition(), asBindings(carries));
    carries.push_back(goOn.front());
    return carries;
  };
  ImplicitLocOpBuilder &b = c.getBuilder();
  Values inits =
      withTest(getBatches(op.getInits()), repeat(c.scalar(1, b.getI1Type())));
  SmallVector<Type> types = getTypesLike(op.getResults());
  types.push_back(getType(b.getI1Type()));

  auto loop = WhileLoopOp::create(b, types, inits);
  fill(loop.getCondition(), types, [&](ValueRange carries) {
    return Values{c.reduceAll(Combiner::Max, carries.back())};
  });
  Region &body = op->getRegion(1);
  fill(loop->getRegion(1), types, [&](ValueRange carries) {
    // This loop has no reverse mode, so an idle row's NaN stays in that row.
    Idling idling =
        mayFailInRow(body, variance) ? Idling::Copying : Idling::Freely;
    Value rows = carries.back();
    Values next = runWhere(rows, idling, body, asBindings(carries.drop_back()));
    return withTest(chooseRows(rows, next, carries.drop_back()), rows);
  });
  return loop->getResults().drop_back();
}

Batcher::Values Batcher::repeatByRow(ForiLoopOp op) const {
  Value lengths = getBatch(op.getLength());
  check(RowCheck{op.getLoc(),
                 c.compare(Predicate::GE, lengths, 0.0),
                 ErrorKind::Value,
                 "'tazza.fori_loop' op cannot repeat {} times",
                 {lengths}});
  Size longest = c.max(c.toSize(c.reduceAll(Combiner::Max, lengths)), 0);
  Values inits = getBatches(op.getInits());
  auto loop = ForiLoopOp::create(c.getBuilder(), getTypesLike(op.getResults()),
                                 c.materialize(longest), inits, ValueRange(),
                                 op.getReverse());
  Region &body = op.getRegion();
  fill(loop.getRegion(), getTypesLike(body.getArguments()),
       [&](ValueRange arguments) {
         Value index = arguments.front();
         SmallVector<Binding> lent{{index, false}};
         for (Value carry : arguments.drop_front())
           lent.push_back({carry, true});
         Value rows = c.compare(Predicate::GT, lengths, c.fromSize(index));
         Idling idling =
             isLight(body, variance) ? Idling::Held : Idling::Copying;
         return chooseRows(rows, runWhere(rows, idling, body, lent),
                           arguments.drop_front());
       });
  return loop->getResults();
}

//===----------------------------------------------------------------------===//
// Rows that agree
//===----------------------------------------------------------------------===//

/// The same op, on batches wherever something varies. Its operands are a
/// condition or its carries.
Batcher::Values Batcher::batchAlike(Operation *op) {
  Values operands = isa<CondOp>(op)
                        ? Values{lookUp(op->getOperand(0)).value}
                        : getLike(op->getOperands(), op->getResults());
  Operation *batched = cloneWithoutRegions(
      c.getBuilder(), op, getTypesLike(op->getResults()), operands);
  for (Region &region : op->getRegions()) {
    unsigned number = region.getRegionNumber();
    bool isTest = isa<WhileLoopOp>(op) && number == 0;
    fill(batched->getRegion(number), getTypesLike(region.getArguments()),
         [&](ValueRange arguments) {
           bind(region.getArguments(), arguments);
           run(region.front());
           ValueRange yielded = getYielded(region);
           return getLike(yielded,
                          isTest ? yielded : ValueRange(op->getResults()));
         });
  }
  return batched->getResults();
}

/// Inside the loop's operands and results, the steps come ahead of the rows.
Batcher::Values Batcher::batchLoop(ForiLoopOp op) {
  size_t numCarries = op.getInits().size();
  Values inits = getLike(op.getInits(), op.getCarries());
  Values sequences = getLike(op.getSequences(), op.getRows());
  for (auto [sequence, row] : llvm::zip_equal(sequences, op.getRows()))
    if (variance.varies(row))
      sequence = moveAxis(c, sequence, 0, 1);
  SmallVector<Type> types = getTypesLike(op.getResults());
  SmallVector<size_t> stacked = llvm::filter_to_vector(
      llvm::seq(numCarries, types.size()),
      [&](size_t i) { return variance.varies(op.getResult(i)); });
  for (size_t i : stacked) {
    auto type = cast<RankedTensorType>(types[i]);
    SmallVector<int64_t> shape(type.getShape());
    std::swap(shape[0], shape[1]);
    types[i] = type.clone(shape);
  }

  auto loop =
      ForiLoopOp::create(c.getBuilder(), types, lookUp(op.getLength()).value,
                         inits, sequences, op.getReverse());
  Region &body = op.getRegion();
  fill(loop.getRegion(), getTypesLike(body.getArguments()),
       [&](ValueRange arguments) {
         bind(body.getArguments(), arguments);
         run(body.front());
         return getLike(getYielded(body), op.getResults());
       });
  Values results = loop->getResults();
  for (size_t i : stacked)
    results[i] = moveAxis(c, results[i], 1, 0);
  return results;
}

/// The inputs stay what they are, since the rule stands for the paths from
/// them. The cotangent of one that is shared is the sum of all rows'.
Batcher::Values Batcher::batchCustomRule(Operation *op, ValueRange outputs,
                                         ValueRange inputs) {
  Values operands = getBatches(outputs);
  for (Value input : inputs)
    operands.push_back(lookUp(input).value);
  Operation *batched = cloneWithoutRegions(
      c.getBuilder(), op, getTypesLike(op->getResults()), operands);

  bool isReverse = isa<CustomVJPOp>(op);
  Region &rule = op->getRegion(0);
  SmallVector<Type> types;
  for (auto [position, seed] : llvm::enumerate(rule.getArgumentTypes()))
    types.push_back(isReverse || isBatch(inputs[position]) ? getType(seed)
                                                           : seed);
  fill(batched->getRegion(0), types, [&](ValueRange seeds) {
    bind(rule.getArguments(), seeds);
    run(rule.front());
    Values derivatives = getBatches(getYielded(rule));
    if (!isReverse)
      return derivatives;
    for (auto [cotangent, input] : llvm::zip_equal(derivatives, inputs)) {
      // A rule that is not linear may make something of an idle row's zeros.
      if (active)
        cotangent =
            c.where(c.broadcastLike(active, 0, cotangent), cotangent, 0.0);
      if (!isBatch(input))
        cotangent = c.reduce(Combiner::Sum, cotangent, 0);
    }
    return derivatives;
  });
  return batched->getResults();
}

std::optional<Batcher::Values> Batcher::batchRegions(Operation *op) {
  // Some regions are built twice, which nesting must not multiply without end.
  if (counter.getCount() > kMaxPrimitivesPerFunction &&
      llvm::all_of(op->getResults(),
                   [&](Value result) { return variance.varies(result); }))
    return std::nullopt;
  if (auto cond = dyn_cast<CondOp>(op); cond && isBatch(cond.getCondition()))
    return branchByRow(cond);
  if (auto loop = dyn_cast<WhileLoopOp>(op);
      loop && variance.varies(getYielded(loop.getCondition()).front()))
    return repeatByRow(loop);
  if (auto loop = dyn_cast<ForiLoopOp>(op)) {
    if (!isBatch(loop.getLength()))
      return batchLoop(loop);
    if (!loop.getSequences().empty() ||
        loop.getNumResults() > loop.getInits().size())
      return std::nullopt;
    return repeatByRow(loop);
  }
  if (auto custom = dyn_cast<CustomJVPOp>(op))
    return batchCustomRule(op, custom.getOutputs(), custom.getInputs());
  if (auto custom = dyn_cast<CustomVJPOp>(op))
    return batchCustomRule(op, custom.getOutputs(), custom.getInputs());
  return batchAlike(op);
}
