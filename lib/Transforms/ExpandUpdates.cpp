//===- ExpandUpdates.cpp - Fuses updates that need no memory --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/ExpandUpdates.h"

#include "Support/Updates.h"
#include "Transforms/Decompose.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// Each choice costs every element a test, so more updates in a row are stored.
static constexpr int64_t kMaxFusedUpdates = 8;
/// And so are those that leave most elements alone, by stepping over them.
static constexpr int64_t kMaxFusedStep = 8;

static LogicalResult updateUntransposed(UpdateSliceOp op,
                                        PatternRewriter &rewriter) {
  auto transpose = op.getInput().getDefiningOp<TransposeOp>();
  if (!transpose)
    return rewriter.notifyMatchFailure(op, "has no transposed input");
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Composer c(b);
  SmallVector<int64_t> back =
      invertPermutationVector(transpose.getPermutation());
  Shape offsets =
      selectAxes(getMixedSizes(op.getStaticOffsets(), op.getOffsets()), back);
  Value updated = c.create<UpdateSliceOp>(
      c.transpose(op.getUpdate(), back), transpose.getInput(),
      getDynamicSizes(offsets), getStaticSizes(offsets),
      applyPermutation(op.getSteps(), back));
  rewriter.replaceOp(
      op, b.createOrFold<tensor::CastOp>(
              op.getType(), c.transpose(updated, transpose.getPermutation())));
  return success();
}

void tazza::populateUpdatePatterns(RewritePatternSet &patterns) {
  patterns.add(updateUntransposed);
}

static Value getUpdated(UpdateSliceOp op) {
  Value input = op.getInput();
  while (isa_and_present<ReshapeOp, tensor::CastOp>(input.getDefiningOp()))
    input = input.getDefiningOp()->getOperand(0);
  return input;
}

/// Whether a tensor lies in memory that `op` may get to keep.
static bool mayBeUpdatedInPlace(Value tensor, UpdateSliceOp op) {
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    if (auto function =
            dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()))
      return OuterType::of(function, function.getFunctionType())
          .written.test(argument.getArgNumber());
  Operation *maker = tensor.getDefiningOp();
  return !maker || isa<ScatterOp>(maker) || maker->hasTrait<HasSubprograms>() ||
         (isa<CondOp>(op->getParentOp()) &&
          maker->getBlock() != op->getBlock());
}

static bool areWorthFusing(ArrayRef<UpdateSliceOp> updates) {
  auto isSparse = [](UpdateSliceOp op) {
    return llvm::any_of(op.getSteps(),
                        [](int64_t step) { return step > kMaxFusedStep; });
  };
  return std::ssize(updates) <= kMaxFusedUpdates &&
         llvm::none_of(updates, isSparse);
}

static Value expand(UpdateSliceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Composer c(b);
  Shape shape = c.getShape(op.getInput());
  auto spread = [&](Value part) {
    return c.spread(part, getMixedSizes(op.getStaticOffsets(), op.getOffsets()),
                    op.getSteps(), shape);
  };
  Value isUpdated =
      spread(c.broadcastLike(c.scalar(1, b.getI1Type()), {}, op.getUpdate()));
  Value choice = c.where(isUpdated, spread(op.getUpdate()), op.getInput());
  replaceWithCompatible(op, choice, b);
  return choice;
}

bool tazza::expandUpdates(func::FuncOp function) {
  // Updates of one another's results are all stored, or none is.
  struct Chain {
    SmallVector<UpdateSliceOp> updates;
    bool isStored = false;
  };
  SmallVector<Chain> chains;
  DenseMap<Value, size_t> chainOf;
  function.walk([&](UpdateSliceOp op) {
    Value updated = getUpdated(op);
    size_t number = chainOf[op] = chainOf.lookup_or(updated, chains.size());
    Chain &chain =
        number < chains.size() ? chains[number] : chains.emplace_back();
    chain.updates.push_back(op);
    chain.isStored |= mayBeUpdatedInPlace(updated, op);
  });
  llvm::erase_if(chains, [](const Chain &chain) {
    return chain.isStored || !areWorthFusing(chain.updates);
  });
  for (const Chain &chain : chains)
    llvm::for_each(chain.updates, expand);
  return !chains.empty();
}

//===----------------------------------------------------------------------===//
// Updates that have to wait
//===----------------------------------------------------------------------===//

bool tazza::holdsUpWrites(Operation *op) {
  auto mayRunLong = [](Operation *inner) {
    return isa<WhileLoopOp>(inner) ||
                   (isa<ForiLoopOp>(inner) && inner->getParentOfType<CondOp>())
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return isa<ToSizeOp>(op) || !isMemoryEffectFree(op) ||
         op->walk(mayRunLong).wasInterrupted();
}

/// The ops of the block that such an op needs.
static DenseSet<Operation *> findEarlyOps(Block &body) {
  DenseSet<Operation *> early;
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (!early.contains(&op) && !holdsUpWrites(&op))
      continue;
    op.walk([&](Operation *inner) {
      if (isa<tensor::DimOp>(inner))
        return;
      for (Value operand : inner->getOperands())
        early.insert(operand.getDefiningOp());
    });
  }
  return early;
}

/// The operand that an update, a reshape or a cast starts from.
static OpOperand *getChainedOperand(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (auto update = dyn_cast_if_present<UpdateSliceOp>(op))
    return &update.getInputMutable();
  return isa_and_present<ReshapeOp, tensor::CastOp>(op) ? &op->getOpOperand(0)
                                                        : nullptr;
}

/// Has what reads a part of a choice choose in that part alone. Fusion might
/// otherwise store the whole.
static void chooseAfterPicking(Value choice) {
  auto where = choice.getDefiningOp<WhereOp>();
  if (!where)
    return;
  for (Operation *user : llvm::to_vector(choice.getUsers())) {
    if (!isa<FlipOp, GatherOp, ReshapeOp, SliceOp, TransposeOp, tensor::CastOp>(
            user) ||
        llvm::is_contained(user->getOperands().drop_front(), choice))
      continue;
    ImplicitLocOpBuilder b(user->getLoc(), user);
    auto pick = [&](Value side) -> Value {
      Operation *copy = b.clone(*user);
      copy->setOperand(0, side);
      Value picked = copy->getResult(0);
      picked.setType(cast<ShapedType>(picked.getType()).clone(getDType(side)));
      return picked;
    };
    Value narrowed =
        WhereOp::create(b, user->getResultTypes(),
                        llvm::map_to_vector(where->getOperands(), pick));
    IRRewriter(b).replaceOp(user, narrowed);
    chooseAfterPicking(narrowed);
  }
}

/// Gives `use` its own copy of the updates that lead to it from `argument`. The
/// other readers get choices.
static bool deferChain(Value argument, OpOperand &use) {
  SmallVector<Operation *> chain;
  SmallVector<UpdateSliceOp> updates;
  Value version = use.get();
  while (OpOperand *input = getChainedOperand(version)) {
    chain.push_back(input->getOwner());
    if (auto update = dyn_cast<UpdateSliceOp>(input->getOwner()))
      updates.push_back(update);
    version = input->get();
  }
  if (version != argument || updates.empty() || !areWorthFusing(updates))
    return false;

  // A part that is in memory is cheap to pad for each of its readers.
  for (UpdateSliceOp update : updates) {
    ImplicitLocOpBuilder b(update.getLoc(), update);
    Value part = update.getUpdate();
    update.getUpdateMutable().assign(
        BarrierOp::create(b, TypeRange(part.getType()), part).getResult(0));
  }
  OpBuilder b(use.getOwner());
  for (Operation *op : llvm::reverse(chain)) {
    Value copy = b.clone(*op)->getResult(0);
    getChainedOperand(copy)->set(std::exchange(version, copy));
  }
  use.set(version);
  for (UpdateSliceOp update : updates)
    chooseAfterPicking(expand(update));
  return true;
}

bool tazza::deferUpdates(func::FuncOp function) {
  if (!function->hasAttr(kUpdatesAttr))
    return false;
  Block &body = function.front();
  DenseSet<Operation *> early = findEarlyOps(body);
  SmallVector<std::pair<Value, OpOperand *>> firstLateUses;
  for (OpOperand &result : body.back().getOpOperands()) {
    std::optional<unsigned> position =
        getUpdatedArgument(function, result.getOperandNumber());
    OpOperand *use = position ? &result : nullptr;
    while (use && !early.contains(use->get().getDefiningOp()))
      use = getChainedOperand(use->get());
    if (use)
      firstLateUses.emplace_back(body.getArgument(*position), use);
  }
  bool hasChanged = false;
  for (auto [argument, use] : firstLateUses)
    hasChanged |= deferChain(argument, *use);
  return hasChanged;
}
