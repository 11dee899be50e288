//===- LayoutPlan.cpp - Decides the order of each op's axes ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Tensors that are joined by ops which keep their axes form a run, which has
// one order. Convolutions ask for their channels last, and that spreads from
// run to run over the links between them. A run that it does not reach follows
// the arguments and results that it touches, if those agree.

#include "Transforms/LayoutPlan.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/ADT/EquivalenceClasses.h"

#include <deque>

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// A tensor, and an order that would suit it.
struct Vote {
  Value tensor;
  AxisOrder order;
};

class LayoutPlanner {
public:
  LayoutPlanner(ArrayRef<Operation *> ops, SizeAnalysis *sizes);

  std::optional<OpLayout> getLayout(Operation *op) const;

private:
  void voteForChannelsLast(ContractOp op, unsigned signal);
  void propose(Value tensor, std::optional<AxisOrder> order);
  void spreadVotes();
  void spreadFrom(Value tensor, const AxisOrder &order);
  void followStorage(Value leader);

  AxisOrder getOrder(Value tensor) const;
  std::optional<OpLayout> getLinkedLayout(Operation *op) const;

  SizeAnalysis *sizes;
  llvm::EquivalenceClasses<Value> runs;
  DenseMap<Value, AxisOrder> orders;
  /// Votes that are yet to be counted, by the number of long axes they order.
  std::array<std::deque<Vote>, kMaxRank + 1> pending;
  /// The ops that an order has spread to.
  DenseSet<Operation *> reached;
};
} // namespace

bool tazza::keepsAxes(Operation *op) {
  return isa_and_present<PointwiseOpInterface, ConcatenateOp, FlipOp, PadOp,
                         ScanOp, SliceOp, tensor::CastOp>(op);
}

static bool hasAxesToOrder(Value value) {
  return isa<TensorType>(value.getType()) && getRank(value) > 1;
}

static AxisOrder getRowMajorOrder(Value tensor) {
  return getOtherAxes(getRank(tensor), {});
}

static bool suits(const Vote &vote, ArrayRef<int64_t> order) {
  return dropUnitAxes(vote.tensor, order) ==
         dropUnitAxes(vote.tensor, vote.order);
}

static size_t countOrderedAxes(const Vote &vote) {
  return dropUnitAxes(vote.tensor, vote.order).size();
}

//===----------------------------------------------------------------------===//
// Arguments and results
//===----------------------------------------------------------------------===//

static bool isReadInOrder(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>())
    tensor = reshape.getInput();
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return !isa<SplatElementsAttr>(constant.getValue());
  Operation *op = tensor.getDefiningOp();
  return !op || isa<RandomBitsOp, UpdateSliceOp>(op) ||
         op->hasTrait<HasSubprograms>();
}

static bool isWrittenInOrder(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp, UpdateSliceOp, YieldOp>(user) ||
           user->hasTrait<HasSubprograms>() ||
           (isa<ReshapeOp>(user) && isWrittenInOrder(user->getResult(0)));
  });
}

static void collectReads(Value tensor, SmallVectorImpl<Vote> &votes) {
  if (isReadInOrder(tensor))
    votes.push_back({tensor, getRowMajorOrder(tensor)});
  if (auto read = tensor.getDefiningOp<TransposeOp>();
      read && isReadInOrder(read.getInput()))
    votes.push_back({tensor, invertPermutationVector(read.getPermutation())});
}

static void collectWrites(Value tensor, SmallVectorImpl<Vote> &votes) {
  if (isWrittenInOrder(tensor))
    votes.push_back({tensor, getRowMajorOrder(tensor)});
  for (Operation *user : tensor.getUsers())
    if (auto write = dyn_cast<TransposeOp>(user);
        write && isWrittenInOrder(write))
      votes.push_back({tensor, AxisOrder(write.getPermutation())});
}

/// What is returned is made in the caller's order, which spares it a copy.
static AxisOrder adaptToResults(Value tensor, const AxisOrder &order) {
  SmallVector<Vote, 1> writes;
  collectWrites(tensor, writes);
  auto isSuited = [&](const Vote &vote) { return suits(vote, order); };
  return writes.empty() || llvm::any_of(writes, isSuited) ? order
                                                          : writes[0].order;
}

/// A value with a single use is computed where that is.
static bool mayReachMemory(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return keepsAxes(op) && (isa<ScanOp>(op) || !tensor.hasOneUse());
}

/// Spares a temporary from being transposed on the way in and again on the way
/// out.
void LayoutPlanner::followStorage(Value leader) {
  if (orders.contains(leader) ||
      llvm::none_of(runs.members(leader), mayReachMemory))
    return;
  SmallVector<Vote> votes;
  for (Value tensor : runs.members(leader)) {
    collectReads(tensor, votes);
    collectWrites(tensor, votes);
  }
  auto suitsAll = [&](ArrayRef<int64_t> order) {
    return llvm::all_of(votes,
                        [&](const Vote &vote) { return suits(vote, order); });
  };
  if (suitsAll(getRowMajorOrder(leader)))
    return;
  const Vote *fullest = std::ranges::max_element(votes, {}, countOrderedAxes);
  if (suitsAll(fullest->order))
    for (Value tensor : runs.members(leader))
      orders[tensor] = fullest->order;
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

static WindowsOp findWindows(Value factor) {
  while (isa_and_present<FlipOp, tensor::CastOp>(factor.getDefiningOp()))
    factor = factor.getDefiningOp()->getOperand(0);
  return factor.getDefiningOp<WindowsOp>();
}

bool tazza::isConvolution(Operation *op) {
  auto product = dyn_cast<ContractOp>(op);
  return product &&
         (findWindows(product.getLhs()) || findWindows(product.getRhs()));
}

/// Of a convolution's three tensors, operand `signal` is the windows, the
/// filter has their taps, and the third is an image. In the gradient of a
/// filter, the filter is thus the result. Channels are its axes that no window
/// slides along.
void LayoutPlanner::voteForChannelsLast(ContractOp op, unsigned signal) {
  SmallVector<int64_t> places, taps;
  for (unsigned operand : {signal, 1 - signal}) {
    WindowsOp windows = findWindows(op->getOperand(operand));
    if (!windows)
      continue;
    ArrayRef<int64_t> labels = op.getLabels(operand);
    for (int64_t axis : windows.getAxes())
      places.push_back(labels[axis]);
    if (operand == signal)
      llvm::append_range(taps, labels.take_back(windows.getAxes().size()));
  }

  Value image = op.getResult();
  SmallVector<int64_t> imageLabels = op.getResultLabels();
  SmallVector<int64_t> filterLabels(op.getLabels(1 - signal));
  if (!taps.empty() && llvm::is_contained(imageLabels, taps.front())) {
    image = op->getOperand(1 - signal);
    std::swap(imageLabels, filterLabels);
  }

  auto getDepth = [&](int64_t label) {
    if (llvm::is_contained(taps, label))
      return 2;
    return llvm::is_contained(filterLabels, label) &&
                   !llvm::is_contained(places, label)
               ? 1
               : 0;
  };
  AxisOrder order = sortAxes(op.getLabels(signal), getDepth);
  propose(op->getOperand(signal), order);
  if (op.getMask() && signal == 0)
    propose(op.getMask(), order);
  propose(image, sortAxes(imageLabels, getDepth));
}

void LayoutPlanner::propose(Value tensor, std::optional<AxisOrder> order) {
  if (!order || !hasAxesToOrder(tensor) || orders.contains(tensor))
    return;
  Vote vote{tensor, std::move(*order)};
  pending[countOrderedAxes(vote)].push_back(std::move(vote));
}

/// A run takes the vote that says the most, and of those the nearest.
void LayoutPlanner::spreadVotes() {
  while (true) {
    auto fullestFirst = llvm::reverse(pending);
    auto votes = llvm::find_if(
        fullestFirst, [](const auto &queue) { return !queue.empty(); });
    if (votes == fullestFirst.end())
      return;
    Vote vote = std::move(votes->front());
    votes->pop_front();
    if (orders.contains(vote.tensor))
      continue;
    for (Value tensor : runs.members(runs.insert(vote.tensor).getData())) {
      orders[tensor] = adaptToResults(tensor, vote.order);
      spreadFrom(tensor, vote.order);
    }
  }
}

void LayoutPlanner::spreadFrom(Value tensor, const AxisOrder &order) {
  if (Operation *op = tensor.getDefiningOp()) {
    reached.insert(op);
    if (auto link = AxisLink::get(op, sizes))
      propose(link->getInput(), link->carryToInput(order));
  }
  for (Operation *user : tensor.getUsers())
    if (auto link = AxisLink::get(user, sizes);
        link && link->getInput() == tensor)
      propose(link->getResult(), link->carryToResult(order));
}

//===----------------------------------------------------------------------===//
// The plan
//===----------------------------------------------------------------------===//

LayoutPlanner::LayoutPlanner(ArrayRef<Operation *> ops, SizeAnalysis *sizes)
    : sizes(sizes) {
  for (Operation *op : ops) {
    if (keepsAxes(op))
      for (Value operand : op->getOperands())
        if (hasAxesToOrder(operand))
          runs.unionSets(op->getResult(0), operand);
    if (isConvolution(op))
      voteForChannelsLast(cast<ContractOp>(op),
                          findWindows(op->getOperand(0)) ? 0 : 1);
  }
  spreadVotes();
  for (const auto *run : runs)
    if (run->isLeader())
      followStorage(run->getData());
}

AxisOrder LayoutPlanner::getOrder(Value tensor) const {
  auto found = orders.find(tensor);
  return found == orders.end() ? getRowMajorOrder(tensor) : found->second;
}

std::optional<OpLayout> LayoutPlanner::getLinkedLayout(Operation *op) const {
  bool changesSize = isa<BroadcastOp, ReduceOp>(op);
  if (isa<TransposeOp>(op) || !(changesSize || reached.contains(op)))
    return std::nullopt;
  std::optional<AxisLink> link = AxisLink::get(op, sizes);
  if (!link || link->getResult() != op->getResult(0))
    return std::nullopt;
  Vote input{link->getInput(), getOrder(link->getInput())};
  Vote result{link->getResult(), getOrder(link->getResult())};

  // The larger side leads. Transposing the smaller could bring it to memory.
  if (isa<BroadcastOp>(op)) {
    AxisOrder order = *link->carryToInput(result.order);
    return suits(input, order)
               ? std::optional(OpLayout{op, order, result.order})
               : std::nullopt;
  }
  if (isa<ReduceOp>(op)) {
    AxisOrder order = *link->carryToResult(input.order);
    return suits(result, order)
               ? std::optional(OpLayout{op, input.order, order})
               : std::nullopt;
  }

  // There and back again puts the axes of each label in their written order.
  AxisOrder order = link->carryToInput(result.order).value_or(input.order);
  std::optional<AxisOrder> carried = link->carryToResult(order);
  if (!carried)
    return std::nullopt;
  if (std::optional<AxisOrder> back = link->carryToInput(*carried))
    order = *back;
  else if (isa<ReshapeOp>(op))
    return std::nullopt;
  // Taps are in the order of the axes that they slide along.
  if (auto windows = dyn_cast<WindowsOp>(op);
      windows &&
      !llvm::is_sorted(llvm::filter_to_vector(order, [&](int64_t axis) {
        return llvm::is_contained(windows.getAxes(), axis);
      })))
    return std::nullopt;
  return OpLayout{op, order, *carried, link->getScatter()};
}

std::optional<OpLayout> LayoutPlanner::getLayout(Operation *op) const {
  if (!keepsAxes(op) && !isa<ContractOp>(op))
    return getLinkedLayout(op);
  AxisOrder order = getOrder(op->getResult(0));
  return OpLayout{op, isa<ContractOp>(op) ? AxisOrder() : order, order};
}

SmallVector<OpLayout> tazza::planLayouts(ArrayRef<Operation *> ops,
                                         SizeAnalysis *sizes) {
  LayoutPlanner planner(ops, sizes);
  SmallVector<OpLayout> layouts;
  for (Operation *op : ops)
    if (std::optional<OpLayout> layout = planner.getLayout(op);
        layout &&
        !(llvm::is_sorted(layout->input) && llvm::is_sorted(layout->result)))
      layouts.push_back(std::move(*layout));
  return layouts;
}
