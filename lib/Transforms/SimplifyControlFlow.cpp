//===- SimplifyControlFlow.cpp - Trims loops and branches -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// These look at a whole body. As patterns they would be tried again after each
// change within it, which takes quadratic time.

#include "Transforms/SimplifyControlFlow.h"

#include "Support/FunctionEdits.h"
#include "Transforms/Decompose.h"
#include "Transforms/SizeAnalysis.h"
#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

static bool inlineTakenBranch(CondOp op) {
  DenseIntElementsAttr condition;
  if (!matchPattern(op.getCondition(), m_Constant(&condition)))
    return false;
  Block &taken = op->getRegion(condition.getSplatValue<bool>() ? 0 : 1).front();
  SmallVector<Value> results(taken.back().getOperands());
  op->getBlock()->getOperations().splice(
      op->getIterator(), taken.getOperations(), taken.begin(), --taken.end());
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceWithCompatible(op, results, b);
  return true;
}

//===----------------------------------------------------------------------===//
// Unused results
//===----------------------------------------------------------------------===//

/// The regions that yield the op's results.
static MutableArrayRef<Region> getBodies(Operation *op) {
  return op->getRegions().drop_front(isa<WhileLoopOp>(op));
}

/// The results that are used, or are carried to something that matters.
static llvm::BitVector findNeededResults(Operation *op) {
  llvm::BitVector needed(op->getNumResults());
  SetVector<Value> reached;
  auto reachOperands = [&](Operation *user) {
    user->walk(
        [&](Operation *inner) { reached.insert_range(inner->getOperands()); });
  };
  auto need = [&](size_t number) {
    needed.set(number);
    for (Region &body : getBodies(op))
      reached.insert(getYielded(body)[number]);
  };
  for (OpResult result : op->getResults())
    if (!result.use_empty())
      need(result.getResultNumber());
  if (needed.all() || isa<CondOp>(op))
    return needed;

  if (auto loop = dyn_cast<WhileLoopOp>(op))
    reached.insert_range(getYielded(loop.getCondition()));
  for (Region &region : op->getRegions())
    for (Operation &inner : region.front())
      if (!isMemoryEffectFree(&inner))
        reachOperands(&inner);
  DenseSet<Operation *> entered;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (value.getParentBlock()->getParentOp() != op)
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      size_t number = argument.getArgNumber() - isa<ForiLoopOp>(op);
      if (!argument.getType().isIndex() && number < getInits(op).size())
        need(number);
    } else if (entered.insert(value.getDefiningOp()).second) {
      reachOperands(value.getDefiningOp());
    }
  }
  return needed;
}

static void replaceUses(ImplicitLocOpBuilder &b, Value old, Value value) {
  old.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(old.getType(), value));
}

/// Drops those, the carries that never change, and the sequences that are not
/// read. Returns the op that now stands in the old one's place.
static Operation *dropUnused(Operation *op) {
  llvm::BitVector dropped = findNeededResults(op).flip();
  // A loop's operands pair up with the arguments of its regions.
  llvm::BitVector droppedOperands(op->getNumOperands());
  size_t first = isa<ForiLoopOp>(op), numInits = getInits(op).size();
  Region &body = op->getRegions().back();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (auto [number, init] : llvm::enumerate(getInits(op))) {
    if (!dropped[number] &&
        getYielded(body)[number] != body.getArgument(first + number))
      continue;
    dropped.set(number);
    droppedOperands.set(first + number);
    replaceUses(b, op->getResult(number), init);
    for (Region &region : op->getRegions())
      replaceUses(b, region.getArgument(first + number), init);
    --numInits;
  }
  auto loop = dyn_cast<ForiLoopOp>(op);
  if (loop)
    for (BlockArgument row : loop.getRows())
      droppedOperands[row.getArgNumber()] = row.use_empty();
  if (dropped.none() && droppedOperands.none())
    return op;

  SmallVector<Value> operands, kept;
  for (OpOperand &operand : op->getOpOperands())
    if (!droppedOperands[operand.getOperandNumber()])
      operands.push_back(operand.get());
  for (OpResult result : op->getResults())
    if (!dropped[result.getResultNumber()])
      kept.push_back(result);
  for (Region &region : getBodies(op))
    region.front().back().eraseOperands(dropped);
  Operation *trimmed =
      loop
          ? ForiLoopOp::create(b, ValueRange(kept).getTypes(), loop.getLength(),
                               ValueRange(operands).slice(1, numInits),
                               ValueRange(operands).drop_front(1 + numInits),
                               loop.getReverse())
          : cloneWithoutRegions(b, op, ValueRange(kept).getTypes(), operands);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), trimmed->getRegions())) {
    from.front().eraseArguments([&](BlockArgument argument) {
      return droppedOperands[argument.getArgNumber()];
    });
    to.takeBody(from);
    eraseDeadOps(to.front());
  }
  IRRewriter rewriter(b);
  rewriter.replaceAllUsesWith(kept, trimmed->getResults());
  rewriter.eraseOp(op);
  return trimmed;
}

//===----------------------------------------------------------------------===//
// Invariants
//===----------------------------------------------------------------------===//

static bool isStaticTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

/// Whether a tensor has more elements than the memory behind it.
static bool repeatsElements(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  while (
      isa_and_present<FlipOp, ReshapeOp, SliceOp, TransposeOp, tensor::CastOp>(
          op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<BroadcastOp, ConstantOp, WindowsOp>(op);
}

/// What leaves a loop reaches memory, which an outer product had better not.
static bool growsMemory(Operation *op) {
  return isa<PointwiseOpInterface>(op) && getRank(op->getResult(0)) > 0 &&
         llvm::all_of(op->getOperands(), repeatsElements);
}

/// Whether an op is harmless even where the checks ahead of it would fail.
static bool reliesOnNoCheck(Operation *op) {
  if ((isSpeculatable(op) && !isa<tensor::CastOp>(op)) ||
      (isa<PointwiseOpInterface, FlipOp, ReduceOp, ScanOp, TransposeOp>(op) &&
       op->getNumOperands() == 1))
    return true;
  return llvm::all_of(op->getOperandTypes(), isStaticTensor) &&
         llvm::all_of(op->getResultTypes(), isStaticTensor);
}

/// Checks leave a counted loop too, so that they hold up no write of a result.
static bool hoistInvariants(Operation *loop, Region &region) {
  auto counted = dyn_cast<ForiLoopOp>(loop);
  // Without a step, the checks that have left the loop vouch for nothing.
  bool mayBeEmpty = counted && Size(counted.getLength()).getStatic() <= 0;
  bool hasMoved = false, followsEffect = false;
  for (Operation &op :
       llvm::make_early_inc_range(region.front().without_terminator())) {
    bool isInvariant = op.getNumRegions() == 0 &&
                       llvm::none_of(op.getOperands(), [&](Value operand) {
                         return operand.getParentRegion() == &region;
                       });
    if (auto check = dyn_cast<CheckOp>(op);
        check && isInvariant && counted && !followsEffect) {
      ImplicitLocOpBuilder b(op.getLoc(), loop);
      SizeBuilder math(b);
      check.getConditionMutable().assign(math.materializeCondition(math.either(
          math.equal(counted.getLength(), 0), check.getCondition())));
    } else if (!isMemoryEffectFree(&op)) {
      followsEffect = true;
      continue;
    } else if (!isInvariant || growsMemory(&op) ||
               ((mayBeEmpty || followsEffect) && !reliesOnNoCheck(&op))) {
      continue;
    }
    op.moveBefore(loop);
    hasMoved = true;
  }
  return hasMoved;
}

//===----------------------------------------------------------------------===//
// Products of rows
//===----------------------------------------------------------------------===//

/// A product that uses each weight more often runs as well in the loop.
static constexpr int64_t kMaxUsesPerWeight = 8;
/// Bounds the memory that the products take, relative to their sequence.
static constexpr int64_t kMaxStackGrowth = 8;

/// Whether a product is of a thin row and weights from outside the loop.
static bool isThinRowProduct(ForiLoopOp loop, ContractOp op, unsigned side) {
  Value row = op->getOperand(side), weights = op->getOperand(1 - side);
  if (op.getMask() || op.getBytes() ||
      !llvm::is_contained(loop.getRows(), row) ||
      weights.getParentBlock() == loop.getBody() ||
      !llvm::all_of(op->getOperandTypes(), isStaticTensor) ||
      !isStaticTensor(op.getType()) || op.getType().getRank() == kMaxRank)
    return false;
  auto type = cast<ShapedType>(row.getType());
  ArrayRef<int64_t> labels[] = {op.getLhsLabels(), op.getRhsLabels()};
  int64_t numUses = 1;
  for (auto [label, size] : llvm::zip_equal(labels[side], type.getShape()))
    numUses *= llvm::is_contained(labels[1 - side], label) ? 1 : size;
  Value sequence = loop->getOperand(cast<BlockArgument>(row).getArgNumber());
  return cast<ShapedType>(sequence.getType()).getShape().drop_front() ==
             type.getShape() &&
         numUses <= kMaxUsesPerWeight &&
         op.getType().getNumElements() <=
             kMaxStackGrowth * type.getNumElements();
}

/// Such products only stream their weights. One for all the steps reads those
/// once, and becomes a further sequence.
static bool hoistRowProducts(ForiLoopOp loop) {
  bool hasMoved = false;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  for (ContractOp op :
       llvm::make_early_inc_range(loop.getBody()->getOps<ContractOp>())) {
    unsigned side = llvm::is_contained(loop.getRows(), op.getLhs()) ? 0 : 1;
    if (!isThinRowProduct(loop, op, side))
      continue;
    Value factors[] = {op.getLhs(), op.getRhs()};
    SmallVector<int64_t> labels[] = {llvm::to_vector(op.getLhsLabels()),
                                     llvm::to_vector(op.getRhsLabels()),
                                     op.getResultLabels()};
    factors[side] =
        loop->getOperand(cast<BlockArgument>(factors[side]).getArgNumber());
    for (unsigned stacked : {side, 2U})
      labels[stacked].insert(labels[stacked].begin(), 2 * kMaxRank);
    b.setLoc(op.getLoc());
    loop.getSequencesMutable().append(Composer(b).contract(
        factors[0], labels[0], factors[1], labels[1], labels[2]));
    op.replaceAllUsesWith(
        loop.getBody()->addArgument(op.getType(), op.getLoc()));
    op.erase();
    hasMoved = true;
  }
  return hasMoved;
}

bool tazza::simplifyControlFlow(Block &body) {
  bool hasChanged = false;
  SmallVector<Operation *> ops =
      llvm::filter_to_vector(llvm::make_pointer_range(body),
                             llvm::IsaPred<CondOp, ForiLoopOp, WhileLoopOp>);
  for (Operation *op : llvm::reverse(ops)) {
    if (auto branch = dyn_cast<CondOp>(op);
        branch && inlineTakenBranch(branch)) {
      hasChanged = true;
      continue;
    }
    Operation *trimmed = dropUnused(op);
    hasChanged |= trimmed != op;
    for (Region &region : trimmed->getRegions()) {
      hasChanged |= simplifyControlFlow(region.front());
      if (!isa<CondOp>(trimmed))
        hasChanged |= hoistInvariants(trimmed, region);
    }
    if (auto loop = dyn_cast<ForiLoopOp>(trimmed))
      hasChanged |= hoistRowProducts(loop);
  }
  return hasChanged;
}
