//===- StorageOrder.cpp - Computes in the order of memory -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/StorageOrder.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// Axes, from the outermost in memory.
using Order = SmallVector<int64_t>;

/// A tensor, and how the memory that it is read from or written to is ordered.
struct Vote {
  Value tensor;
  Order order;
};
} // namespace

/// Whether the op can as well run with the axes of its tensors permuted.
static bool commutes(Operation *op) {
  return isa_and_present<PointwiseOpInterface, ConcatenateOp, FlipOp, PadOp,
                         ScanOp, SliceOp, tensor::CastOp>(op);
}

static bool hasAxesToOrder(Value value) {
  return isa<TensorType>(value.getType()) && getRank(value) > 1;
}

static Order getRowMajorOrder(Value tensor) {
  return llvm::to_vector(llvm::seq(getRank(tensor)));
}

static bool isReadInOrder(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>())
    tensor = reshape.getInput();
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return !isa<SplatElementsAttr>(constant.getValue());
  return isa<BlockArgument>(tensor) || tensor.getDefiningOp<RandomBitsOp>();
}

static bool isWrittenInOrder(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) ||
           (isa<ReshapeOp>(user) && isWrittenInOrder(user->getResult(0)));
  });
}

static void collectVotes(Value tensor, SmallVectorImpl<Vote> &votes) {
  if (isReadInOrder(tensor) || isWrittenInOrder(tensor))
    votes.push_back({tensor, getRowMajorOrder(tensor)});
  if (auto read = tensor.getDefiningOp<TransposeOp>();
      read && isReadInOrder(read.getInput()))
    votes.push_back({tensor, invertPermutationVector(read.getPermutation())});
  for (Operation *user : tensor.getUsers())
    if (auto write = dyn_cast<TransposeOp>(user);
        write && isWrittenInOrder(write))
      votes.push_back({tensor, Order(write.getPermutation())});
}

static Order dropUnitAxes(Value tensor, ArrayRef<int64_t> order) {
  auto type = cast<ShapedType>(tensor.getType());
  return llvm::filter_to_vector(
      order, [&](int64_t axis) { return type.getDimSize(axis) != 1; });
}

/// The order that suits every vote, unless row-major does.
static std::optional<Order> findCommonOrder(ArrayRef<Vote> votes) {
  auto suitsAll = [&](ArrayRef<int64_t> order) {
    return llvm::all_of(votes, [&](const Vote &vote) {
      return dropUnitAxes(vote.tensor, order) ==
             dropUnitAxes(vote.tensor, vote.order);
    });
  };
  if (votes.empty() || suitsAll(getRowMajorOrder(votes.front().tensor)))
    return std::nullopt;
  const Vote *fullest = llvm::max_element(votes, [](auto &lhs, auto &rhs) {
    return dropUnitAxes(lhs.tensor, lhs.order).size() <
           dropUnitAxes(rhs.tensor, rhs.order).size();
  });
  return suitsAll(fullest->order) ? std::optional(fullest->order)
                                  : std::nullopt;
}

static RankedTensorType permuteType(Value tensor, ArrayRef<int64_t> order) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.clone(applyPermutation(type.getShape(), order));
}

static void permuteAttributes(Operation *op, ArrayRef<int64_t> order) {
  Order positions = invertPermutationVector(order);
  auto permuteSizes = [&](ArrayRef<int64_t> staticSizes,
                          MutableOperandRange dynamicSizes) {
    Shape sizes(applyPermutation(
        getMixedSizes(staticSizes, dynamicSizes.getAsOperandRange()), order));
    dynamicSizes.assign(getDynamicSizes(sizes));
    return getStaticSizes(sizes);
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case<FlipOp, ScanOp>([&](auto typed) {
        Order axes = llvm::map_to_vector(
            typed.getAxes(), [&](int64_t axis) { return positions[axis]; });
        llvm::sort(axes);
        typed.setAxes(axes);
      })
      .Case(
          [&](ConcatenateOp join) { join.setAxis(positions[join.getAxis()]); })
      .Case([&](PadOp pad) {
        pad.setStaticLow(permuteSizes(pad.getStaticLow(), pad.getLowMutable()));
        pad.setStaticHigh(
            permuteSizes(pad.getStaticHigh(), pad.getHighMutable()));
      })
      .Case([&](SliceOp slice) {
        slice.setStaticOffsets(
            permuteSizes(slice.getStaticOffsets(), slice.getOffsetsMutable()));
        slice.setStaticSizes(
            permuteSizes(slice.getStaticSizes(), slice.getSizesMutable()));
        slice.setSteps(applyPermutation(slice.getSteps(), order));
      });
}

/// Makes a reduction read `permuted`, if that keeps its result's axes in order.
static void redirect(ReduceOp reduce, Value permuted, ArrayRef<int64_t> order) {
  Order axes, kept;
  for (auto [position, axis] : llvm::enumerate(order)) {
    if (llvm::is_contained(reduce.getAxes(), axis))
      axes.push_back(position);
    else
      kept.push_back(axis);
  }
  if (!llvm::is_sorted(kept))
    return;
  reduce.getInputMutable().assign(permuted);
  reduce.setAxes(axes);
}

/// Gives the ops that commute a permuted `tensor`, and the others what they
/// had.
static void permute(Value tensor, ArrayRef<int64_t> order) {
  OpBuilder builder(tensor.getContext());
  builder.setInsertionPointAfterValue(tensor);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(tensor.getUses()));
  Value original = tensor, permuted = tensor;
  Type type = tensor.getType(), permutedType = permuteType(tensor, order);
  if (Operation *op = tensor.getDefiningOp(); commutes(op)) {
    permuteAttributes(op, order);
    tensor.setType(permutedType);
    original = TransposeOp::create(builder, tensor.getLoc(), type, tensor,
                                   invertPermutationVector(order));
  } else {
    permuted = TransposeOp::create(builder, tensor.getLoc(), permutedType,
                                   tensor, order);
  }
  for (OpOperand *use : uses) {
    use->set(commutes(use->getOwner()) ? permuted : original);
    if (auto reduce = dyn_cast<ReduceOp>(use->getOwner()))
      redirect(reduce, permuted, order);
  }
}

/// A value with a single use is computed where that is.
static bool mayReachMemory(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return commutes(op) && (isa<ScanOp>(op) || !tensor.hasOneUse());
}

bool tazza::adoptStorageOrder(func::FuncOp function) {
  if (function.getOps<TransposeOp>().empty())
    return false;
  llvm::EquivalenceClasses<Value> runs;
  for (Operation &op : function.getOps())
    if (commutes(&op))
      for (Value operand : op.getOperands())
        if (hasAxesToOrder(operand))
          runs.unionSets(op.getResult(0), operand);

  // Every vote is cast before any transpose is added.
  SmallVector<Vote> decisions;
  for (const auto *run : runs) {
    if (!run->isLeader() || llvm::none_of(runs.members(*run), mayReachMemory))
      continue;
    SmallVector<Vote> votes;
    for (Value tensor : runs.members(*run))
      collectVotes(tensor, votes);
    if (std::optional<Order> order = findCommonOrder(votes))
      for (Value tensor : runs.members(*run))
        decisions.push_back({tensor, *order});
  }
  for (const Vote &decision : decisions)
    permute(decision.tensor, decision.order);
  return !decisions.empty();
}
