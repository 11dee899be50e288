//===- AxisLinks.cpp - Carries orders of axes across ops ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/AxisLinks.h"

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// The label of a window's own axes, which stay innermost.
static constexpr int64_t kTapLabel = -1;

AxisOrder tazza::dropUnitAxes(Value tensor, ArrayRef<int64_t> order) {
  auto type = cast<ShapedType>(tensor.getType());
  return llvm::filter_to_vector(
      order, [&](int64_t axis) { return type.getDimSize(axis) != 1; });
}

AxisOrder tazza::sortAxes(ArrayRef<int64_t> labels,
                          function_ref<size_t(int64_t label)> getDepth) {
  AxisOrder order = getOtherAxes(std::ssize(labels), {});
  std::ranges::sort(order, {}, [&](int64_t axis) {
    return std::pair(getDepth(labels[axis]), axis);
  });
  return order;
}

llvm::SmallBitVector tazza::findTaps(Value tensor) {
  llvm::SmallBitVector taps(getRank(tensor));
  if (auto transpose = tensor.getDefiningOp<TransposeOp>()) {
    llvm::SmallBitVector before = findTaps(transpose.getInput());
    for (auto [axis, source] : llvm::enumerate(transpose.getPermutation()))
      taps[axis] = before[source];
  } else if (auto windows = tensor.getDefiningOp<WindowsOp>()) {
    taps = findTaps(windows.getInput());
    taps.resize(getRank(tensor), true);
  }
  return taps;
}

std::optional<AxisOrder> tazza::matchReshapedAxes(ArrayRef<int64_t> axes,
                                                  Value from, Value to) {
  auto countFrom = [](Value tensor, int64_t axis) {
    SizeBuilder constants;
    Size count = 1;
    for (int64_t size :
         cast<ShapedType>(tensor.getType()).getShape().drop_front(axis))
      count = constants.mul(count, ShapedType::isStatic(size) ? size : Size());
    return count.getConstant();
  };
  AxisOrder run = dropUnitAxes(from, axes);
  if (run.empty())
    return run;
  if (!llvm::is_sorted(run))
    return std::nullopt;
  AxisOrder span = llvm::to_vector(llvm::seq(run.front(), run.back() + 1));
  if (dropUnitAxes(from, span) != run)
    return std::nullopt;
  SmallVector<int64_t, 2> bounds;
  for (int64_t bound : {run.front(), run.back() + 1}) {
    std::optional<int64_t> wanted = countFrom(from, bound);
    auto places = llvm::seq(getRank(to) + 1);
    auto found = llvm::find_if(
        places, [&](int64_t axis) { return countFrom(to, axis) == wanted; });
    if (wanted.value_or(0) == 0 || found == places.end())
      return std::nullopt;
    bounds.push_back(*found);
  }
  return dropUnitAxes(to, llvm::to_vector(llvm::seq(bounds[0], bounds[1])));
}

AxisLink::AxisLink(Value from, Value to) {
  auto labelByAxis = [](Value tensor) {
    return Side{tensor, getOtherAxes(getRank(tensor), {})};
  };
  input = labelByAxis(from);
  result = labelByAxis(to);
}

/// The labels of `picks`, in which those of some indices replace `axis`.
static SmallVector<int64_t> labelPicks(Value source, int64_t axis,
                                       Value picks) {
  SmallVector<int64_t> labels = getOtherAxes(getRank(source), axis);
  labels.insert(labels.begin() + axis, getRank(picks) - labels.size(), axis);
  return labels;
}

std::optional<AxisLink> AxisLink::get(Operation *op, SizeAnalysis *sizes) {
  if (!isa<BroadcastOp, GatherOp, ReduceOp, TransposeOp, WindowsOp>(op) &&
      !(isa<ReshapeOp>(op) && sizes))
    return std::nullopt;
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    if (auto scatter = FlatScatter::match(reshape, *sizes)) {
      AxisLink link(scatter->flatten.getInput(), scatter->restore);
      link.input.labels =
          labelPicks(link.getResult(), scatter->axis, link.getInput());
      link.scatter = scatter;
      return link;
    }
  }
  AxisLink link(op->getOperand(0), op->getResult(0));
  SmallVector<int64_t> &from = link.input.labels, &to = link.result.labels;
  if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    from = llvm::to_vector(broadcast.getAxes());
  } else if (auto gather = dyn_cast<GatherOp>(op)) {
    to = labelPicks(gather.getInput(), gather.getAxis(), gather);
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    to = getOtherAxes(std::ssize(from), reduce.getAxes());
  } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
    to = llvm::to_vector(transpose.getPermutation());
  } else if (isa<WindowsOp>(op)) {
    std::fill(to.begin() + from.size(), to.end(), kTapLabel);
  } else {
    link.matchReshaped(*sizes);
  }
  return link;
}

/// How many leading sizes of each shape, at the fewest, surely hold as many
/// elements. Sizes of 1 go with those before them.
static std::optional<std::pair<size_t, size_t>>
matchLeadingSizes(SizeAnalysis &sizes, ArrayRef<Size> lhs, ArrayRef<Size> rhs) {
  auto countUnits = [](ArrayRef<Size> shape) {
    return shape.take_while([](Size size) { return size.is(1); }).size();
  };
  for (size_t left = 1; left <= lhs.size(); ++left) {
    for (size_t right = 1; right <= rhs.size(); ++right) {
      if (!sizes.haveSameProduct(lhs.take_front(left), rhs.take_front(right)))
        continue;
      size_t numLeft = countUnits(lhs.drop_front(left));
      size_t numRight = countUnits(rhs.drop_front(right));
      // Those that both have next are a match of their own.
      size_t numShared = std::min(numLeft, numRight);
      return std::pair(left + numLeft - numShared,
                       right + numRight - numShared);
    }
  }
  return std::nullopt;
}

/// Matches axes from the front and then from the back. Whatever lies between
/// matches as a whole, even if nothing is known of its sizes.
void AxisLink::matchReshaped(SizeAnalysis &sizes) {
  Shape from = sizes.getShape(input.tensor), to = sizes.getShape(result.tensor);
  AxisOrder fromAxes = input.labels, toAxes = result.labels;
  int64_t label = 0;
  auto take = [&](Side &side, AxisOrder &axes, size_t count) {
    for (int64_t axis : ArrayRef(axes).take_front(count))
      side.labels[axis] = label;
    axes.erase(axes.begin(), axes.begin() + count);
  };
  for ([[maybe_unused]] int end : {0, 1}) {
    while (auto counts = matchLeadingSizes(sizes, selectAxes(from, fromAxes),
                                           selectAxes(to, toAxes))) {
      take(input, fromAxes, counts->first);
      take(result, toAxes, counts->second);
      ++label;
    }
    std::ranges::reverse(fromAxes);
    std::ranges::reverse(toAxes);
  }
  take(input, fromAxes, fromAxes.size());
  take(result, toAxes, toAxes.size());
}

std::optional<AxisOrder> AxisLink::carry(ArrayRef<int64_t> order,
                                         const Side &from, const Side &to) {
  // A label stands where its long axes do, if it has any.
  llvm::SmallDenseMap<int64_t, size_t> places;
  AxisOrder longAxes = dropUnitAxes(from.tensor, order);
  std::optional<int64_t> previous;
  for (int64_t axis : longAxes) {
    int64_t label = from.labels[axis];
    size_t place = llvm::find(order, axis) - order.begin();
    if (!places.try_emplace(label, place).second && label != previous)
      return std::nullopt;
    previous = label;
  }
  for (auto [place, axis] : llvm::enumerate(order))
    places.try_emplace(from.labels[axis], place);
  places[kTapLabel] = order.size();

  if (!llvm::all_of(to.labels,
                    [&](int64_t label) { return places.contains(label); }))
    return std::nullopt;
  return sortAxes(to.labels, [&](int64_t label) { return places.at(label); });
}
