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

static void expand(UpdateSliceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Composer c(b);
  Shape shape = c.getShape(op.getInput());
  auto spread = [&](Value part) {
    return c.spread(part, getMixedSizes(op.getStaticOffsets(), op.getOffsets()),
                    op.getSteps(), shape);
  };
  Value isUpdated =
      spread(c.broadcastLike(c.scalar(1, b.getI1Type()), {}, op.getUpdate()));
  replaceWithCompatible(
      op, c.where(isUpdated, spread(op.getUpdate()), op.getInput()), b);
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
    chain.isStored |= std::ssize(chain.updates) > kMaxFusedUpdates ||
                      mayBeUpdatedInPlace(updated, op) ||
                      llvm::any_of(op.getSteps(), [](int64_t step) {
                        return step > kMaxFusedStep;
                      });
  });
  llvm::erase_if(chains, std::mem_fn(&Chain::isStored));
  for (const Chain &chain : chains)
    llvm::for_each(chain.updates, expand);
  return !chains.empty();
}
