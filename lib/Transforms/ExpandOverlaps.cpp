//===- ExpandOverlaps.cpp - Gathers sums of windows -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Tap k of window i lands on position i * stride + k * dilation. If those two
// have no common factor, the taps fall into `stride` phases, k = phase + j *
// stride, and a position takes from one phase alone:
//
//   position = step * stride + phase * dilation,  step = i + j * dilation.
//
// Along `step`, each phase is thus a convolution with no stride.

#include "Transforms/ExpandOverlaps.h"

#include "Transforms/Decompose.h"
#include "tazza/Dialect/Ops.h"
#include "tazza/Dialect/Term.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tazza;

namespace {

struct OverlapAxis {
  /// Whether positions take from the phases in turn.
  bool interleaves() const {
    return spacing == 1 && (stride == 1 || dilation == 1);
  }

  int64_t axis;
  /// The common factor, and what is left of the two without it.
  int64_t spacing, stride, dilation;
  /// The number of windows, and of taps in each.
  Size count, length;
  /// The positions that are wanted, and the steps that give them.
  Size offset, size;
  Size firstStep = 0, numSteps = {};
  /// So many phases move to the end of the step before, which makes the wanted
  /// positions start with a whole step.
  int64_t rotation = 0;
};

/// Neighbouring phases along one axis, which have as many taps each.
struct PhaseGroup {
  Size first, count, numTaps, firstStep;
};

/// For each wanted position: whether any tap can land on it, and which.
struct Landing {
  Term isHit, phase, step;
};

/// A contraction whose windows are numbered by one factor, and whose taps by
/// the other.
struct Spread {
  Value signal, filter;
  SmallVector<int64_t> signalLabels, filterLabels;
};

class OverlapExpander {
public:
  OverlapExpander(Composer &c, OverlapAddOp op, SliceOp wanted);
  Value expand(Value windows);

private:
  Landing locate(const OverlapAxis &a);
  Value pick(Value tensor, int64_t axis, Term isValid, Term index);
  Value gatherTaps(Value windows);

  std::optional<Spread> matchSpread(Value windows);
  SmallVector<PhaseGroup> groupPhases(const OverlapAxis &a);
  Value slideOver(Value signal, const Spread &spread,
                  ArrayRef<PhaseGroup> groups);
  Value convolve(const Spread &spread, ArrayRef<PhaseGroup> groups);
  Value joinPhases(const Spread &spread, SmallVector<PhaseGroup> groups);
  Value placePhases(Value phases);

  Composer &c;
  int64_t rank;
  SmallVector<OverlapAxis> axes;
};

} // namespace

OverlapExpander::OverlapExpander(Composer &c, OverlapAddOp op, SliceOp wanted)
    : c(c), rank(op.getType().getRank()) {
  Shape input = c.getShape(op.getInput()), sizes = getListedShape(op);
  Shape offsets(sizes.size(), 0);
  if (wanted) {
    sizes = selectAxes(getListedShape(wanted), op.getAxes());
    offsets = selectAxes(
        getMixedSizes(wanted.getStaticOffsets(), wanted.getOffsets()),
        op.getAxes());
  }
  for (auto [i, axis, stride, dilation] :
       llvm::enumerate(op.getAxes(), op.getStrides(), op.getDilations())) {
    int64_t spacing = std::gcd(stride, dilation);
    OverlapAxis a{
        axis,        spacing,         stride / spacing, dilation / spacing,
        input[axis], input[rank + i], offsets[i],       sizes[i]};
    if (!a.interleaves()) {
      Size lastTap = c.div(c.max(c.sub(a.length, 1), 0), a.stride);
      a.numSteps = c.add(a.count, c.mul(lastTap, a.dilation));
    } else {
      a.firstStep = c.div(a.offset, a.stride);
      Size skipped = c.rem(a.offset, a.stride);
      // With dynamic sizes, that would take twice the groups of phases.
      if (skipped.getConstant() && a.length.getConstant())
        a.rotation = std::exchange(skipped, 0).getStatic();
      a.numSteps = c.ceilDiv(c.add(skipped, a.size), a.stride);
    }
    axes.push_back(a);
  }
}

//===----------------------------------------------------------------------===//
// Any windows
//===----------------------------------------------------------------------===//

/// The number below `modulus` whose product with `factor` leaves 1.
static int64_t invertModulo(int64_t factor, int64_t modulus) {
  int64_t inverse = 0, nextInverse = 1;
  for (int64_t rest = modulus, next = factor % modulus; next != 0;) {
    inverse = std::exchange(nextInverse, inverse - rest / next * nextInverse);
    rest = std::exchange(next, rest % next);
  }
  return (inverse + modulus) % modulus;
}

Landing OverlapExpander::locate(const OverlapAxis &a) {
  auto constant = [&](Size size) { return Term(c, c.fromSize(size)); };
  auto divide = [&](Term x, int64_t by) {
    return by == 1 ? x : Term::apply<FloorDivideOp>(x, constant(by));
  };
  auto reduce = [&](Term x, int64_t by) {
    return by == 1 ? x.splat(0) : Term::apply<RemainderOp>(x, constant(by));
  };
  Term position = Term(c, c.iota(a.size)) + constant(a.offset);
  Term dense = divide(position, a.spacing);
  Term phase = reduce(dense, a.stride);
  if (int64_t inverse = invertModulo(a.dilation, a.stride); inverse > 1)
    phase = reduce(phase * constant(inverse), a.stride);
  return {reduce(position, a.spacing) == 0, phase,
          divide(dense - phase * constant(a.dilation), a.stride)};
}

static Term isBelow(Term index, Size size) {
  return (index > -1) &
         (index < index.wrap(index.getComposer().fromSize(size)));
}

/// Gathers along `axis` and the next as one, and gives zero where not valid.
Value OverlapExpander::pick(Value tensor, int64_t axis, Term isValid,
                            Term index) {
  Shape shape = c.getShape(tensor);
  Size total = c.mul(shape[axis], shape[axis + 1]);
  *shape.erase(shape.begin() + axis) = total;
  Shape none(shape.size(), 0), one = none;
  one[axis] = 1;
  Value flat = c.padWithZeros(c.reshape(tensor, shape), none, one);
  return c.create<GatherOp>(
      flat, where(isValid, index, Term(c, c.fromSize(total))), axis);
}

Value OverlapExpander::gatherTaps(Value windows) {
  for (const OverlapAxis &a : llvm::reverse(axes)) {
    Shape grid{a.size, c.ceilDiv(a.length, a.stride)};
    auto along = [&](int64_t axis, Value line) {
      return Term(c, c.broadcast(line, axis, grid));
    };
    Landing landing = locate(a);
    Term j = along(1, c.iota(grid[1]));
    Term tap = along(0, landing.phase) + j * static_cast<double>(a.stride);
    Term window = along(0, landing.step) - j * static_cast<double>(a.dilation);
    Term isValid = along(0, landing.isHit) & isBelow(tap, a.length) &
                   isBelow(window, a.count);

    int64_t last = getRank(windows) - 1;
    SmallVector<int64_t> order = getOtherAxes(last, {});
    order.insert(order.begin() + a.axis + 1, last);
    Value terms = pick(c.transpose(windows, order), a.axis, isValid,
                       window * Term(c, c.fromSize(a.length)) + tap);
    windows = c.reduce(Combiner::Sum, terms, a.axis + 1);
  }
  return windows;
}

//===----------------------------------------------------------------------===//
// Windows that are products
//===----------------------------------------------------------------------===//

static int64_t findLabel(ArrayRef<int64_t> labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

std::optional<Spread> OverlapExpander::matchSpread(Value windows) {
  auto product = windows.getDefiningOp<ContractOp>();
  if (!product || product.getMask() || product.getBytes())
    return std::nullopt;
  for (unsigned signal : {0, 1}) {
    auto isOnlyIn = [&](unsigned operand, int64_t label) {
      return !llvm::is_contained(product.getLabels(1 - operand), label);
    };
    if (llvm::all_of(llvm::seq(std::ssize(axes)),
                     [&](int64_t i) {
                       return isOnlyIn(signal, axes[i].axis) &&
                              isOnlyIn(1 - signal, rank + i);
                     }) &&
        getRank(product->getOperand(1 - signal)) + std::ssize(axes) <=
            kMaxRank &&
        getRank(product->getOperand(signal)) + std::ssize(axes) <= kMaxRank)
      return Spread{product->getOperand(signal),
                    product->getOperand(1 - signal),
                    llvm::to_vector(product.getLabels(signal)),
                    llvm::to_vector(product.getLabels(1 - signal))};
  }
  return std::nullopt;
}

/// For each step, the elements of `signal` that a phase's taps meet, last tap
/// first. A window's axis follows for each of `axes`.
Value OverlapExpander::slideOver(Value signal, const Spread &spread,
                                 ArrayRef<PhaseGroup> groups) {
  Shape sizes = c.getShape(signal), low(sizes.size(), 0);
  Shape high = low, offsets = low;
  for (auto [a, group] : llvm::zip_equal(axes, groups)) {
    int64_t axis = findLabel(spread.signalLabels, a.axis);
    Size reach = c.mul(c.max(c.sub(group.numTaps, 1), 0), a.dilation);
    low[axis] = c.max(c.sub(reach, group.firstStep), 0);
    high[axis] = c.max(c.sub(c.add(group.firstStep, a.numSteps), a.count), 0);
    offsets[axis] = c.max(c.sub(group.firstStep, reach), 0);
    sizes[axis] = c.add(a.numSteps, reach);
  }
  signal = c.slice(c.padWithZeros(signal, low, high), offsets, sizes);
  for (auto [a, group] : llvm::zip_equal(axes, groups))
    signal = c.windows(signal, findLabel(spread.signalLabels, a.axis),
                       a.numSteps, group.numTaps, 1, a.dilation);
  return signal;
}

/// The steps of some phases, which have as many taps each. In the result, an
/// axis of phases follows each axis of steps.
Value OverlapExpander::convolve(const Spread &spread,
                                ArrayRef<PhaseGroup> groups) {
  Value filter = spread.filter;
  SmallVector<int64_t> signalLabels = spread.signalLabels;
  SmallVector<int64_t> filterLabels = spread.filterLabels;
  SmallVector<int64_t> labels = getOtherAxes(rank, {});
  for (auto [i, a] : llvm::enumerate(axes)) {
    // The taps' label comes to stand for the phases.
    int64_t phase = rank + i, tap = -1 - static_cast<int64_t>(i);
    int64_t axis = findLabel(filterLabels, phase);
    Shape sizes = c.getShape(filter), offsets(sizes.size(), 0);
    offsets[axis] = groups[i].first;
    sizes[axis] = c.sub(sizes[axis], groups[i].first);
    filter = c.windows(c.slice(filter, offsets, sizes), axis, groups[i].count,
                       groups[i].numTaps, 1, a.stride);
    filter = c.create<FlipOp>(filter, ArrayRef(getRank(filter) - 1));
    signalLabels.push_back(tap);
    filterLabels.push_back(tap);
    labels.insert(llvm::find(labels, a.axis) + 1, phase);
  }

  // The padding stands for no term, which matters if a weight is not finite.
  Value mask;
  if (isa<FloatType>(getDType(filter)) &&
      !llvm::equal(axes, groups,
                   [](const OverlapAxis &a, const PhaseGroup &group) {
                     return group.numTaps.is(1) && group.firstStep.is(0) &&
                            a.numSteps == a.count;
                   })) {
    Value yes = c.scalar(1, c.getBuilder().getI1Type());
    mask = slideOver(c.broadcastLike(yes, {}, spread.signal), spread, groups);
  }
  return c.contract(slideOver(spread.signal, spread, groups), signalLabels,
                    filter, filterLabels, labels, mask);
}

/// The first phases have one tap more than the others.
SmallVector<PhaseGroup> OverlapExpander::groupPhases(const OverlapAxis &a) {
  Size numLonger = c.rem(a.length, a.stride), least = c.div(a.length, a.stride);
  SmallVector<PhaseGroup> groups;
  auto add = [&](int64_t begin, int64_t end, Size firstStep) {
    if (begin == end)
      return;
    Size middle = numLonger;
    if (a.rotation > 0)
      middle = c.min(c.max(middle, begin), end);
    groups.push_back({begin, c.sub(middle, begin), c.add(least, 1), firstStep});
    groups.push_back({middle, c.sub(end, middle), least, firstStep});
  };
  add(a.rotation, a.stride, a.firstStep);
  add(0, a.rotation, c.add(a.firstStep, 1));
  llvm::erase_if(groups,
                 [](const PhaseGroup &group) { return group.count.is(0); });
  return groups;
}

/// Takes the groups of the first axes, and joins those of the others.
Value OverlapExpander::joinPhases(const Spread &spread,
                                  SmallVector<PhaseGroup> groups) {
  if (groups.size() == axes.size())
    return convolve(spread, groups);
  const OverlapAxis &a = axes[groups.size()];
  int64_t axis = a.axis + std::ssize(groups) + 1;
  SmallVector<PhaseGroup> all = groupPhases(a);
  SmallVector<Value> parts(all.size());
  Value model;
  groups.emplace_back();
  for (auto [group, part] : llvm::zip_equal(all, parts)) {
    groups.back() = group;
    if (!group.numTaps.is(0) || a.length.is(0))
      model = part = joinPhases(spread, groups);
  }
  // Phases that no tap has are zeros.
  Shape shape = c.getShape(model);
  for (auto [group, part] : llvm::zip_equal(all, parts)) {
    shape[axis] = group.count;
    if (!part)
      part = c.broadcast(c.scalar(0, getDType(model)), {}, shape);
  }
  return c.create<ConcatenateOp>(parts, axis);
}

Value OverlapExpander::placePhases(Value phases) {
  for (const OverlapAxis &a : axes) {
    Shape shape = c.getShape(phases);
    if (!a.interleaves()) {
      shape[a.axis + 1] = a.stride;
      auto [isHit, phase, step] = locate(a);
      phases = pick(c.reshape(phases, shape), a.axis,
                    isHit & isBelow(step, a.numSteps),
                    step * static_cast<double>(a.stride) + phase);
      continue;
    }
    *shape.erase(shape.begin() + a.axis) = c.mul(a.numSteps, a.stride);
    phases = c.reshape(phases, shape);
    if (a.stride == 1)
      continue;
    Shape offsets(shape.size(), 0);
    offsets[a.axis] = c.sub(c.rem(a.offset, a.stride), a.rotation);
    shape[a.axis] = a.size;
    phases = c.slice(phases, offsets, shape);
  }
  return phases;
}

Value OverlapExpander::expand(Value windows) {
  while (auto cast = windows.getDefiningOp<tensor::CastOp>())
    windows = cast.getSource();
  // Derivatives of higher order, and forward ones, are sums of products.
  if (auto sum = windows.getDefiningOp<AddOp>(); sum && sum->hasOneUse()) {
    Value first = expand(sum->getOperand(0));
    return c.apply<AddOp>(first, expand(sum->getOperand(1)));
  }
  std::optional<Spread> spread = matchSpread(windows);
  return spread ? placePhases(joinPhases(*spread, {})) : gatherTaps(windows);
}

/// The slice that alone reads `op`, if it takes no steps.
static SliceOp findTrim(OverlapAddOp op) {
  auto slice = op->hasOneUse() ? dyn_cast<SliceOp>(*op->user_begin()) : nullptr;
  return slice && slice->getBlock() == op->getBlock() &&
                 llvm::all_of(slice.getSteps(),
                              [](int64_t step) { return step == 1; })
             ? slice
             : nullptr;
}

bool tazza::expandOverlaps(func::FuncOp function) {
  SmallVector<OverlapAddOp> ops;
  function.walk([&](OverlapAddOp op) { ops.push_back(op); });
  for (OverlapAddOp op : ops) {
    SliceOp trim = findTrim(op);
    Operation *replaced = trim ? trim.getOperation() : op.getOperation();
    ImplicitLocOpBuilder builder(op.getLoc(), replaced);
    Composer c(builder);
    Value result = OverlapExpander(c, op, trim).expand(op.getInput());
    if (trim) {
      // What is left of it concerns the other axes, and mostly nothing.
      Shape offsets = getMixedSizes(trim.getStaticOffsets(), trim.getOffsets());
      for (int64_t axis : op.getAxes())
        offsets[axis] = 0;
      result = c.slice(result, offsets, getListedShape(trim));
    }
    replaceWithCompatible(replaced, result, builder);
    if (trim)
      op.erase();
  }
  return !ops.empty();
}
