//===- Batcher.cpp - Builds a program anew, on batches --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Batching/Batcher.h"

#include "Requests/Batching.h"
#include "Transforms/InputRules.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Batcher::Binding Batcher::lookUp(Value source) const {
  auto found = bindings.find(source);
  return found == bindings.end() ? Binding{source, false} : found->second;
}

void Batcher::bindBatch(Value source, Value batch) {
  Type type = getType(source.getType());
  if (batch.getType() != type && !c.hasFailed())
    batch = tensor::CastOp::create(c.getBuilder(), type, batch);
  bindings[source] = {batch, true};
}

void Batcher::bind(ValueRange sources, ValueRange values) {
  auto countAxes = [](Value value) {
    return isa<TensorType>(value.getType()) ? getRank(value) : 0;
  };
  for (auto [source, value] : llvm::zip_equal(sources, values)) {
    if (countAxes(value) > countAxes(source))
      bindBatch(source, value);
    else
      bindings[source] = {value, false};
  }
}

Value Batcher::getBatch(Value source) const {
  auto [value, isBatch] = lookUp(source);
  return isBatch ? value : repeat(value);
}

Batcher::Values Batcher::getBatches(ValueRange sources) const {
  return llvm::map_to_vector(sources,
                             [&](Value source) { return getBatch(source); });
}

Batcher::Values Batcher::getLike(ValueRange sources, ValueRange models) const {
  Values values;
  for (auto [source, model] : llvm::zip(sources, models))
    values.push_back(variance.varies(model) ? getBatch(source)
                                            : lookUp(source).value);
  return values;
}

SmallVector<Type> Batcher::getTypesLike(ValueRange models) const {
  return llvm::map_to_vector(models, [&](Value model) -> Type {
    return variance.varies(model) ? getType(model.getType()) : model.getType();
  });
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

void Batcher::fill(Region &region, TypeRange types,
                   function_ref<Values(ValueRange)> body) const {
  ImplicitLocOpBuilder &b = c.getBuilder();
  OpBuilder::InsertionGuard guard(b);
  Location location = b.getLoc();
  Block *block = b.createBlock(&region, region.end(), types,
                               SmallVector<Location>(types.size(), location));
  Values yielded = body(block->getArguments());
  b.setLoc(location);
  YieldOp::create(b, yielded);
}

Batcher::Values Batcher::choose(Value condition, TypeRange types,
                                function_ref<Values()> onTrue,
                                function_ref<Values()> onFalse) const {
  auto op = CondOp::create(c.getBuilder(), types, condition);
  fill(op.getThenRegion(), {}, [&](ValueRange) { return onTrue(); });
  fill(op.getElseRegion(), {}, [&](ValueRange) { return onFalse(); });
  return op->getResults();
}

//===----------------------------------------------------------------------===//
// Row by row
//===----------------------------------------------------------------------===//

/// The inverse of `Batch::toTensor`.
static Value restoreScalar(Composer &c, Value tensor, Type type) {
  if (isa<TensorType>(type))
    return tensor;
  return type.isIndex() ? c.materialize(c.toSize(tensor))
                        : c.materializeCondition(c.toCondition(tensor));
}

void Batcher::runRowByRow(ArrayRef<Operation *> ops) {
  makeWaitingChecks();
  SmallPtrSet<Operation *, 16> inside(llvm::from_range, ops);
  Block *block = ops.front()->getBlock();
  IRMapping mapping;
  SetVector<Value> inputs;
  Values outputs;
  for (Operation *op : ops) {
    for (Value used : getUsedValues(op)) {
      if (inside.contains(used.getDefiningOp()))
        continue;
      if (isBatch(used))
        inputs.insert(used);
      else
        mapping.map(used, lookUp(used).value);
    }
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !inside.contains(block->findAncestorOpInBlock(*user));
          }))
        outputs.push_back(result);
  }

  ImplicitLocOpBuilder &b = c.getBuilder();
  b.setLoc(ops.front()->getLoc());
  Values sequences = getBatches(inputs.getArrayRef());
  if (active)
    sequences.push_back(active);
  SmallVector<Type> types, rowTypes{b.getIndexType()};
  for (Value output : outputs)
    types.push_back(getType(output.getType()));
  for (Value sequence : sequences)
    rowTypes.push_back(
        RankedTensorType::Builder(cast<RankedTensorType>(sequence.getType()))
            .dropDim(0));
  auto loop = ForiLoopOp::create(b, types, c.materialize(size), ValueRange(),
                                 sequences, /*reverse=*/false);
  fill(loop.getRegion(), rowTypes, [&](ValueRange arguments) {
    for (auto [input, row] : llvm::zip(inputs, arguments.drop_front()))
      mapping.map(input, restoreScalar(c, row, input.getType()));
    for (Operation *op : ops)
      b.clone(*op, mapping);
    return llvm::map_to_vector(outputs, [&](Value output) {
      return toTensor(mapping.lookup(output));
    });
  });
  bind(outputs, loop.getResults());

  if (!active)
    return;
  OpBuilder::InsertionGuard guard(b);
  loop.walk([&](PrintOp print) {
    b.setInsertionPoint(print);
    auto printHere = [&] {
      print->moveBefore(b.getBlock(), b.getInsertionPoint());
      return Values();
    };
    choose(loop.getRows().back(), {}, printHere, [] { return Values(); });
  });
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Operation *Batcher::copy(Operation *op, ArrayRef<Value> used) const {
  IRMapping mapping;
  for (Value value : used)
    if (!isBatch(value))
      mapping.map(value, lookUp(value).value);
  return c.getBuilder().clone(*op, mapping);
}

bool Batcher::applyRule(Operation *op, ArrayRef<Value> used) {
  // A rule sees only operands, and the body of a nest may read more.
  bool readsBatch = false;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      readsBatch |= inner != op && isBatch(operand);
  });
  if (readsBatch || !isa<BatchRuleOpInterface>(op))
    return false;
  Values batches = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return isBatch(operand) ? lookUp(operand).value : Value();
  });
  auto rule = cast<BatchRuleOpInterface>(copy(op, used));
  Values results = rule.batch(c, size, batches);
  IRRewriter(c.getBuilder()).eraseOp(rule);
  for (auto [result, batch] : llvm::zip(op->getResults(), results))
    bindBatch(result, batch);
  return !results.empty();
}

void Batcher::visit(Operation *op) {
  ImplicitLocOpBuilder &b = c.getBuilder();
  b.setLoc(op->getLoc());
  if (op->hasTrait<HasSubprograms>() || isa<PrintOp>(op))
    makeWaitingChecks();
  SetVector<Value> used = getUsedValues(op);
  if (llvm::none_of(used, [&](Value value) { return isBatch(value); }))
    return bind(op->getResults(), copy(op, used.getArrayRef())->getResults());

  auto getEach = [&](ValueRange sources) {
    return llvm::map_to_vector(
        sources, [&](Value source) { return lookUp(source).value; });
  };
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Value batch = getBatch(dim.getSource());
    return bind(dim.getResult(),
                tensor::DimOp::create(b, batch, *dim.getConstantIndex() + 1)
                    .getResult());
  }
  if (auto own = dyn_cast<CheckOp>(op))
    return waiting.push_back({op->getLoc(), getBatch(own.getCondition()),
                              own.getKind(), own.getMessage(),
                              getEach(own.getValues())});
  if (isa<BarrierOp>(op)) {
    Values operands = getEach(op->getOperands());
    return bind(
        op->getResults(),
        clone(b, op, ValueRange(operands).getTypes(), operands)->getResults());
  }
  if (op->hasTrait<HasSubprograms>()) {
    if (std::optional<Values> results = batchRegions(op))
      return bind(op->getResults(), *results);
  } else if (applyRule(op, used.getArrayRef())) {
    return;
  }
  runRowByRow(op);
}

void Batcher::run(Block &block) {
  Variance::Runs runs = variance.findRuns(block);
  SmallVector<Operation *> pending;
  Operation *last = nullptr;
  for (Operation &op : block.without_terminator()) {
    if (!last)
      last = runs.lookup(&op);
    // What the rows share is computed ahead of a run.
    if (last && variance.varies(&op))
      pending.push_back(&op);
    else
      visit(&op);
    if (&op == last) {
      runRowByRow(pending);
      pending.clear();
      last = nullptr;
    }
  }
  makeWaitingChecks();
}

//===----------------------------------------------------------------------===//
// The request
//===----------------------------------------------------------------------===//

static LogicalResult checkRowCounts(VmapOp op, ImplicitLocOpBuilder &b) {
  ShapeRule rule(b, op->getName().getStringRef());
  Size size = op.getSize();
  rule.require(rule.lessEqual(0, size), {"cannot have {} rows", size});
  for (Value input : op.getInputs()) {
    Shape shape = rule.getShape(input);
    rule.requireEqual(shape.front(), size,
                      {"needs {} rows, not shape {}", size, shape});
  }
  return failure(rule.hasFailed());
}

static LogicalResult checkResults(VmapOp op, const Variance &variance) {
  ValueRange rows = getYielded(op.getRegion());
  for (int64_t position : op.getShared())
    if (variance.varies(rows[position]))
      return emitInputError(op, "has to stack result " + Twine(position) +
                                    ", which depends on the row");
  for (auto [position, row] : llvm::enumerate(rows))
    if (Variance::Axes uneven = variance.getUnevenAxes(row))
      return emitInputError(
          op, "cannot stack result " + Twine(position) +
                  ", since the size of its axis " +
                  Twine(llvm::countr_zero(uneven)) +
                  " depends on the row. Give it a fixed size, as with a "
                  "'where' in place of a mask");
  return success();
}

LogicalResult tazza::answerVmap(VmapOp op, OpCounter &counter) {
  Variance variance(counter);
  if (failed(variance.analyze(op)) || failed(checkResults(op, variance)))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op, &counter);
  if (failed(checkRowCounts(op, b)))
    return failure();
  Composer c(b);
  Batcher batcher(Batch(c, op.getSize()), variance, counter);
  Block *body = op.getBody();
  batcher.bindBatch(body->getArgument(0), c.iota(batcher.size));
  for (auto [row, input] :
       llvm::zip_equal(body->getArguments().drop_front(), op.getInputs()))
    batcher.bindBatch(row, input);
  batcher.run(*body);

  b.setLoc(op.getLoc());
  SmallVector<Value> results;
  for (auto [position, row] : llvm::enumerate(getYielded(op.getRegion())))
    results.push_back(
        llvm::is_contained(op.getShared(), static_cast<int64_t>(position))
            ? batcher.getShared(row)
            : batcher.getBatch(row));
  if (c.hasFailed())
    return failure();
  replaceWithCompatible(op, results, b);
  return success();
}
