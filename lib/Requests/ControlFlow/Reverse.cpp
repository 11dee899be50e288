//===- Reverse.cpp - Cotangents of branches and loops ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A backward region is first built as if it could read the forward region's
// values. Those that it turns out to read are then saved or computed again.
//
// The cotangent so far of a value that a region captures is handed to the
// backward region, which adds to it, so that a small part costs only its size.

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/ControlFlow/RegionRules.h"
#include "Requests/ControlFlow/Residuals.h"
#include "Requests/ControlFlow/StackedProducts.h"
#include "Requests/Rules.h"
#include "Transforms/InputRules.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tazza;

/// Gives a region a block that yields nothing yet, and moves there.
static Block *startBody(ImplicitLocOpBuilder &b, Region &region) {
  Block *body = b.createBlock(&region);
  b.setInsertionPoint(YieldOp::create(b, ValueRange()));
  return body;
}

/// Replaces a forward op by one with a result for all that it now yields.
template <typename OpTy>
static OpTy addForwardResults(Sweep &sweep, OpTy op) {
  Operation *extended =
      rebuildWithAllResults(sweep.getDerivation().builder, op);
  sweep.replace(op, extended->getResults().take_front(op->getNumResults()));
  return cast<OpTy>(extended);
}

template <typename OpTy>
static OpTy finishDraft(OpBuilder &builder, OpTy draft) {
  auto finished = cast<OpTy>(rebuildWithAllResults(builder, draft));
  draft.erase();
  return finished;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {
/// Builds the loop that takes another's steps in the opposite order.
class BackwardLoop {
public:
  BackwardLoop(Sweep &sweep, ForiLoopOp forward)
      : sweep(sweep), c(sweep.getComposer()), b(c.getBuilder()),
        forward(forward) {}

  LogicalResult build();

private:
  /// A value outside the loop, what stands for it in the forward body, and its
  /// cotangent in the backward body.
  struct Target {
    Value outside, inside, cotangent;
  };

  void takeSeeds();
  LogicalResult buildStep();
  void supplyResiduals();
  void giveCotangents();

  Sweep &sweep;
  Composer &c;
  ImplicitLocOpBuilder &b;
  ForiLoopOp forward, backward;
  /// One for each value that the forward body yields.
  SmallVector<Value> seeds;
  SmallVector<Target> carries, captures, rows;
};
} // namespace

LogicalResult BackwardLoop::build() {
  {
    OpBuilder::InsertionGuard guard(b);
    backward =
        ForiLoopOp::create(b, TypeRange(), forward.getLength(), ValueRange(),
                           ValueRange(), !forward.getReverse());
    Block *body = startBody(b, backward.getRegion());
    body->addArgument(b.getIndexType(), backward.getLoc());
    b.setInsertionPoint(backward);
    takeSeeds();
    b.setInsertionPoint(&body->back());
    if (failed(buildStep()))
      return failure();
    supplyResiduals();
  }
  b.setLoc(backward.getLoc());
  giveCotangents();
  return success();
}

void BackwardLoop::takeSeeds() {
  seeds = sweep.getAll(forward.getResults());
  for (auto [init, carry, result, seed] :
       llvm::zip(forward.getInits(), forward.getCarries(), forward.getResults(),
                 seeds)) {
    seed = nullptr;
    if (!sweep.isActive(carry))
      continue;
    seed = addCarry(backward, sweep.getOrZeros(result), carry.getType());
    carries.push_back({init, carry, seed});
  }
  for (Value capture : sweep.filterActive(getCaptures(forward)))
    captures.push_back(
        {capture, capture,
         addCarry(backward, sweep.getOrZeros(capture), capture.getType())});
  for (auto [sequence, row] :
       llvm::zip_equal(forward.getSequences(), forward.getRows()))
    if (sweep.isActive(row))
      rows.push_back({sequence, row, Value()});

  OperandRange yielded = getYielded(forward.getRegion());
  for (size_t i = forward.getInits().size(); i < seeds.size(); ++i)
    if (seeds[i])
      seeds[i] = addSequence(backward, seeds[i], yielded[i].getType());
}

LogicalResult BackwardLoop::buildStep() {
  SmallVector<Value> variables, totals;
  for (const Target &target : llvm::concat<Target>(carries, captures, rows))
    variables.push_back(target.inside);
  totals.resize(carries.size());
  for (const Target &target : llvm::concat<Target>(captures, rows))
    totals.push_back(target.cotangent);

  Derivation &derivation = sweep.getDerivation();
  llvm::SaveAndRestore inLoop(derivation.isInBackwardLoop, true);
  if (failed(pullThroughSpan(derivation, Span::of(*forward.getBody()),
                             variables, getYielded(forward.getRegion()), seeds,
                             totals)))
    return failure();

  b.setLoc(backward.getLoc());
  for (auto [carry, total] : llvm::zip(backward.getCarries(), totals))
    getNextCarry(carry).set(total ? total : getZerosLike(c, carry));
  for (auto [row, total] :
       llvm::zip_equal(rows, ArrayRef(totals).take_back(rows.size()))) {
    row.cotangent = total;
    if (total)
      addYielded(backward.getRegion(), total);
  }
  llvm::erase_if(rows, [](const Target &row) { return !row.cotangent; });
  return success();
}

void BackwardLoop::supplyResiduals() {
  StepAnalysis steps(*forward.getBody());
  Residuals residuals(*forward.getBody(), *backward.getBody(),
                      [&](Value value) {
                        return steps.varies(value) && steps.keepsShape(value);
                      });
  for (Value value : residuals.getNeeded())
    if (value != forward.getIndex())
      stack(forward, value);
  forward = addForwardResults(sweep, forward);

  residuals.supply(b, [&](Value value) -> Value {
    if (value == forward.getIndex())
      return backward.getIndex();
    return addSequence(backward, getStack(forward, value), value.getType());
  });
}

void BackwardLoop::giveCotangents() {
  // Some of these outputs will not be needed.
  Operation &yield = backward.getBody()->back();
  unsigned numCarries = backward.getInits().size();
  for (auto [row, cotangent] :
       llvm::zip_equal(rows, yield.getOperands().drop_front(numCarries)))
    row.cotangent = cotangent;
  yield.eraseOperands(numCarries, rows.size());

  StackedProducts products(backward);
  SmallVector<SmallVector<Value>> terms = products.takeFromTotals(
      llvm::map_to_vector(captures, [](const Target &capture) {
        return cast<BlockArgument>(capture.cotangent);
      }));
  for (const Target &row : rows)
    products.prepareToStack(row.cotangent);
  backward = finishDraft(b, backward);

  auto getFinal = [&](const Target &target) -> Value {
    auto carry = cast<BlockArgument>(target.cotangent);
    return backward.getResult(getNextCarry(carry).getOperandNumber());
  };
  // This comes first, as it holds the cotangents so far.
  for (const Target &capture : captures)
    if (getNextCarry(cast<BlockArgument>(capture.cotangent)).get() !=
        capture.cotangent)
      sweep.set(capture.outside, getFinal(capture));
  for (auto [capture, taken] : llvm::zip_equal(captures, terms))
    for (Value term : taken)
      sweep.add(capture.outside, sumOverSteps(c, backward, term));
  for (const Target &carry : carries)
    if (sweep.isActive(carry.outside))
      sweep.add(carry.outside, getFinal(carry));
  for (const Target &row : rows)
    sweep.add(row.outside, stackOverSteps(c, backward, row.cotangent));
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

/// Whether the other branch could make a tensor of the same shape.
static bool canStandIn(Value value) {
  if (cast<ShapedType>(value.getType()).hasStaticShape())
    return true;
  auto slice = value.getDefiningOp<SliceOp>();
  return slice && llvm::all_of(slice.getSizes(), [&](Value size) {
           auto dim = size.getDefiningOp<tensor::DimOp>();
           return dim && dim.getSource().getParentBlock() != slice->getBlock();
         });
}

static Value buildStandIn(Composer &c, Value value) {
  auto slice = value.getDefiningOp<SliceOp>();
  if (!slice || slice.getType().hasStaticShape())
    return getZerosLike(c, value);
  Shape shape = getListedShape(slice);
  for (Size &size : shape)
    if (Value dim = size.getValue()) {
      auto op = dim.getDefiningOp<tensor::DimOp>();
      size = c.getShape(op.getSource())[*op.getConstantIndex()];
    }
  return c.broadcast(c.scalar(0, getDType(value)), {}, shape);
}

/// What one branch saves is zeros where the other is taken.
static void supplyResiduals(Sweep &sweep, CondOp forward, CondOp backward) {
  Composer &c = sweep.getComposer();
  ImplicitLocOpBuilder &b = c.getBuilder();
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Residuals, 2> branches;
  DenseMap<Value, unsigned> positions;
  for (unsigned taken : {0, 1}) {
    Region &own = forward->getRegion(taken);
    Region &other = forward->getRegion(1 - taken);
    branches.emplace_back(own.front(), backward->getRegion(taken).front(),
                          canStandIn);
    b.setInsertionPoint(&other.front().back());
    for (Value value : branches.back().getNeeded()) {
      positions[value] = getYielded(own).size();
      addYielded(own, value);
      addYielded(other, buildStandIn(c, value));
    }
  }
  forward = addForwardResults(sweep, forward);
  for (Residuals &branch : branches)
    branch.supply(b, [&](Value value) -> Value {
      return forward.getResult(positions.at(value));
    });
}

static LogicalResult pullThroughCond(Sweep &sweep, CondOp forward) {
  Composer &c = sweep.getComposer();
  ImplicitLocOpBuilder &b = c.getBuilder();
  Value condition = forward.getCondition();
  SmallVector<Value> captures = sweep.filterActive(getCaptures(forward));
  SmallVector<Value> before = sweep.getAll(captures);
  SmallVector<Value> seeds = sweep.getAll(forward.getResults());

  auto backward = CondOp::create(b, TypeRange(), condition);
  OpBuilder::InsertPoint next = b.saveInsertionPoint();
  SmallVector<Value> totals[] = {before, before};
  for (auto [from, to, after] :
       llvm::zip_equal(forward->getRegions(), backward->getRegions(), totals)) {
    startBody(b, to);
    if (failed(pullThroughSpan(sweep.getDerivation(), Span::of(from.front()),
                               captures, getYielded(from), seeds, after)))
      return failure();
  }

  b.setLoc(backward.getLoc());
  SmallVector<size_t> changed =
      llvm::filter_to_vector(llvm::seq(captures.size()), [&](size_t i) {
        return totals[0][i] != before[i] || totals[1][i] != before[i];
      });
  for (auto [branch, after] : llvm::zip_equal(backward->getRegions(), totals)) {
    b.setInsertionPoint(&branch.front().back());
    for (size_t i : changed)
      addYielded(branch, after[i] ? after[i] : getZerosLike(c, captures[i]));
  }
  b.restoreInsertionPoint(next);
  supplyResiduals(sweep, forward, backward);
  backward = finishDraft(b, backward);

  for (auto [i, result] : llvm::zip_equal(changed, backward.getResults())) {
    // What only one branch reads is not chosen where the other is taken.
    Value mask;
    if (!totals[0][i] || !totals[1][i])
      mask = c.broadcastLike(
          totals[0][i] ? condition : c.create<InvertOp>(condition), {}, result);
    sweep.set(captures[i], Masked{mask, result}.join(c));
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Checkpoints
//===----------------------------------------------------------------------===//

/// Passes tensors, some of which may be null, through one barrier. Derivatives
/// keep their masks.
static void passBarrier(Composer &c, MutableArrayRef<Value> derivatives,
                        MutableArrayRef<Value> others = {}) {
  SmallVector<Masked> parts = llvm::map_to_vector(derivatives, [](Value whole) {
    return whole ? Masked::split(whole) : Masked();
  });
  SmallVector<Value *> places(llvm::make_pointer_range(others));
  for (Masked &part : parts)
    places.append({&part.mask, &part.value});
  llvm::erase_if(places, [](const Value *place) { return !*place; });
  SmallVector<Value> inputs(llvm::make_pointee_range(places));
  auto barrier =
      BarrierOp::create(c.getBuilder(), ValueRange(inputs).getTypes(), inputs);
  for (auto [place, result] : llvm::zip_equal(places, barrier.getResults()))
    *place = result;
  for (auto [derivative, part] : llvm::zip_equal(derivatives, parts))
    derivative = part.join(c);
}

/// The body runs again once its cotangents are there, and is done with before
/// anything goes on from its gradients. So its values live only in between.
static LogicalResult pullThroughCheckpoint(Sweep &sweep, CheckpointOp op) {
  Composer &c = sweep.getComposer();
  ImplicitLocOpBuilder &b = c.getBuilder();
  // Work on what comes from beyond a loop is best left to move out of it.
  auto loop = op->getParentOfType<ForiLoopOp>();
  SmallVector<Value> captures = getCaptures(op);
  SmallVector<Value> held = llvm::filter_to_vector(captures, [&](Value value) {
    return isa<TensorType>(value.getType()) &&
           !value.getDefiningOp<ConstantOp>() &&
           (!loop || loop.getRegion().isAncestor(value.getParentRegion()));
  });
  SmallVector<Value> released = held, seeds = sweep.getAll(op.getResults());
  passBarrier(c, seeds, released);

  IRMapping mapping;
  mapping.map(held, released);
  Replay replay(b,
                llvm::to_vector(llvm::make_pointer_range(
                    op.getBody()->without_terminator())),
                std::move(mapping));
  captures = sweep.filterActive(captures);
  SmallVector<Value> totals = sweep.getAll(captures);
  if (failed(pullThroughSpan(
          sweep.getDerivation(), replay.span, replay.lookUp(captures),
          replay.lookUp(getYielded(op.getRegion())), seeds, totals)))
    return failure();

  b.setLoc(op.getLoc());
  passBarrier(c, totals);
  for (auto [capture, total] : llvm::zip_equal(captures, totals))
    sweep.set(capture, total);
  return success();
}

LogicalResult tazza::pullThroughBodies(Sweep &sweep, Operation *op) {
  if (auto loop = dyn_cast<ForiLoopOp>(op))
    return BackwardLoop(sweep, loop).build();
  if (auto branch = dyn_cast<CondOp>(op))
    return pullThroughCond(sweep, branch);
  if (auto checkpoint = dyn_cast<CheckpointOp>(op))
    return pullThroughCheckpoint(sweep, checkpoint);
  return emitInputError(
      op, "has no derivative in reverse mode, since its number of steps is not "
          "known ahead. Use fori_loop or scan, forward mode, or custom_vjp");
}
