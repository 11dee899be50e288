//===- Packing.cpp - Packs buffers by their lifetimes ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Buffers are first arranged by their likely sizes, which decides only what
// lies above what. Each then comes to rest on those beneath it, by their real
// sizes. That is right for any dynamic size, and folds away for static ones.

#include "Dispatch/Packing.h"

#include "Dispatch/Slices.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "tazza/Dialect/Ops.h"
#include "tazza/abi.h"

#include <map>

using namespace mlir;
using namespace mlir::tazza;

/// Sizes saturate here, where no allocation succeeds and no sum overflows.
static constexpr int64_t kMaxBytes = int64_t(1) << 61;
static constexpr double kLikelyDynamicSize = 128;

namespace {
struct Tenant {
  memref::AllocOp alloc;
  /// The times of its first and last use.
  int64_t first, last;
  /// Its bytes are these times its dynamic sizes.
  int64_t staticBytes;
  /// Zero if there is no telling, as of a kernel's scratch.
  double likelyBytes;
};

/// Builds arithmetic on bytes, each op only once, since layers repeat it.
class ByteMath {
public:
  explicit ByteMath(ImplicitLocOpBuilder &b) : math(b) {}

  Size getBytes(Tenant tenant);
  Size add(Size lhs, Size rhs);
  Size max(ArrayRef<Size> sizes);

private:
  enum class Kind : uint8_t { Product, Padding, Sum, Max };
  Size remember(Kind kind, Size lhs, Size rhs, function_ref<Size()> build);

  SizeBuilder math;
  DenseMap<std::tuple<Kind, Value, int64_t, Value, int64_t>, Size> known;
};

/// For each time, where the highest buffer so far ends.
class Skyline {
public:
  SmallVector<Size> getHeights(int64_t first, int64_t last) const;
  void raise(int64_t first, int64_t last, Size height);

private:
  /// Each height holds until the next.
  std::map<int64_t, Size> heights{{INT64_MIN, 0}};
};
} // namespace

Size ByteMath::remember(Kind kind, Size lhs, Size rhs,
                        function_ref<Size()> build) {
  Size &size = known[{kind, lhs.getValue(), lhs.getStatic(), rhs.getValue(),
                      rhs.getStatic()}];
  if (!size.isKnown())
    size = build();
  return size;
}

Size ByteMath::getBytes(Tenant tenant) {
  Size bytes = tenant.staticBytes;
  for (Size size : tenant.alloc.getDynamicSizes())
    bytes = remember(Kind::Product, bytes, size,
                     [&] { return math.mul(bytes, size); });
  return remember(Kind::Padding, bytes, 0, [&] {
    return math.mul(math.ceilDiv(math.min(bytes, kMaxBytes), TAZZA_ALIGNMENT),
                    TAZZA_ALIGNMENT);
  });
}

Size ByteMath::add(Size lhs, Size rhs) {
  if (lhs.is(0))
    return rhs;
  return remember(Kind::Sum, lhs, rhs,
                  [&] { return math.min(math.add(lhs, rhs), kMaxBytes); });
}

Size ByteMath::max(ArrayRef<Size> sizes) {
  int64_t constant = 0;
  SetVector<Value> values;
  for (Size size : sizes) {
    if (size.getValue())
      values.insert(size.getValue());
    else
      constant = std::max(constant, size.getStatic());
  }
  Size most = constant;
  for (Size size : values)
    most = most.is(0) ? size : remember(Kind::Max, most, size, [&] {
      return math.max(most, size);
    });
  return most;
}

SmallVector<Size> Skyline::getHeights(int64_t first, int64_t last) const {
  return llvm::to_vector(llvm::make_second_range(llvm::make_range(
      std::prev(heights.upper_bound(first)), heights.upper_bound(last))));
}

void Skyline::raise(int64_t first, int64_t last, Size height) {
  Size after = std::prev(heights.upper_bound(last + 1))->second;
  heights.erase(heights.lower_bound(first), heights.upper_bound(last));
  heights[first] = height;
  heights[last + 1] = after;
}

namespace {
struct Arrangement {
  struct Place {
    double begin, end;
    int64_t first, last;
    size_t tenant;
  };
  /// From the bottom up.
  SmallVector<Place, 0> places;
  double height = 0;
};
} // namespace

/// Puts each tenant in the lowest gap that it fits, by falling `priority`.
static Arrangement arrange(ArrayRef<Tenant> tenants,
                           function_ref<double(const Tenant &)> priority) {
  auto order = llvm::to_vector(llvm::seq(tenants.size()));
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return std::pair(priority(tenants[rhs]), lhs) <
           std::pair(priority(tenants[lhs]), rhs);
  });
  Arrangement result;
  for (size_t number : order) {
    const Tenant &tenant = tenants[number];
    double begin = 0;
    for (const Arrangement::Place &other : result.places) {
      if (other.begin >= begin + tenant.likelyBytes)
        break;
      if (other.first <= tenant.last && tenant.first <= other.last)
        begin = std::max(begin, other.end);
    }
    double end = begin + tenant.likelyBytes;
    auto *above = llvm::partition_point(
        result.places, [&](const auto &other) { return other.begin <= begin; });
    result.places.insert(above,
                         {begin, end, tenant.first, tenant.last, number});
    result.height = std::max(result.height, end);
  }
  return result;
}

/// The most that is likely to be live at once, which no arrangement can beat.
static double findPeak(ArrayRef<Tenant> tenants) {
  std::map<int64_t, double> changes;
  for (const Tenant &tenant : tenants) {
    changes[tenant.first] += tenant.likelyBytes;
    changes[tenant.last + 1] -= tenant.likelyBytes;
  }
  double live = 0, peak = 0;
  for (double change : llvm::make_second_range(changes))
    peak = std::max(peak, live += change);
  return peak;
}

/// Returns the tenants from the bottom up.
static SmallVector<Tenant> stack(ArrayRef<Tenant> tenants) {
  auto isKnown = [](const Tenant &tenant) { return tenant.likelyBytes > 0; };
  SmallVector<Tenant> known = llvm::filter_to_vector(tenants, isKnown);

  // The best packing is NP-hard, and no one greedy order suits every program.
  using Priority = double (*)(const Tenant &);
  static constexpr Priority kPriorities[] = {
      [](const Tenant &t) { return t.likelyBytes; },
      [](const Tenant &t) { return t.likelyBytes * (t.last - t.first + 1); },
      [](const Tenant &t) { return static_cast<double>(t.last - t.first); },
      [](const Tenant &t) { return static_cast<double>(-t.first); },
      [](const Tenant &t) { return static_cast<double>(t.last); }};
  double peak = findPeak(known);
  std::optional<Arrangement> best;
  for (Priority priority : kPriorities) {
    Arrangement tried = arrange(known, priority);
    if (!best || tried.height < best->height)
      best = std::move(tried);
    if (best->height <= peak)
      break;
  }
  SmallVector<Tenant> stacked = llvm::map_to_vector(
      best->places, [&](const auto &place) { return known[place.tenant]; });
  llvm::copy_if(tenants, std::back_inserter(stacked), std::not_fn(isKnown));
  return stacked;
}

Packer::Packer(Block &block) : block(block) {
  for (auto [time, op] : llvm::enumerate(block))
    times[&op] = time;
}

std::pair<int64_t, int64_t> Packer::findLifetime(memref::AllocOp alloc) const {
  int64_t first = INT64_MAX, last = getTime(alloc);
  SetVector<Value> aliases;
  aliases.insert(alloc);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (Operation *user : aliases[next].getUsers()) {
      bool passesOn = user->hasTrait<OpTrait::IsTerminator>();
      for (Value made : (passesOn ? user->getParentOp() : user)->getResults())
        if (isa<MemRefType>(made.getType()))
          aliases.insert(made);
      if (isa<ViewLikeOpInterface>(user))
        continue;
      int64_t time = getTime(block.findAncestorOpInBlock(*user));
      first = std::min(first, time);
      last = std::max(last, time);
    }
  }
  return {std::min(first, last), last};
}

LogicalResult
Packer::pack(Operation *anchor, ArrayRef<memref::AllocOp> allocs,
             function_ref<Value(ImplicitLocOpBuilder &, Size)> provide) {
  SmallVector<Tenant> tenants;
  SmallVector<Value> sizes;
  for (memref::AllocOp alloc : allocs) {
    if (!alloc.getType().getLayout().isIdentity() ||
        alloc.getType().getMemorySpace() ||
        alloc.getAlignment().value_or(0) > TAZZA_ALIGNMENT)
      return alloc.emitOpError("must be dense, and aligned to at most ")
             << TAZZA_ALIGNMENT << " bytes";
    auto [first, last] = findLifetime(alloc);
    int64_t bytes = DataLayout().getTypeSize(alloc.getType().getElementType());
    for (int64_t size : alloc.getType().getShape())
      if (ShapedType::isStatic(size))
        bytes = SizeBuilder().mul(bytes, size).getStatic();
    auto likely = static_cast<double>(bytes);
    for (Value size : alloc.getDynamicSizes())
      likely *= size.getDefiningOp<ScratchSizeOp>() ? 0 : kLikelyDynamicSize;
    tenants.push_back({alloc, first, last, bytes,
                       std::ceil(likely / TAZZA_ALIGNMENT) * TAZZA_ALIGNMENT});
    llvm::append_range(sizes, alloc.getDynamicSizes());
  }

  auto comesLater = [&](Operation *op) {
    return getTime(op) >= getTime(anchor);
  };
  for (Operation *op : getSlice(sizes, comesLater)) {
    if (!isMemoryEffectFree(op))
      return op->emitOpError("cannot give the size of a temporary here");
    op->moveBefore(anchor);
    times.erase(op);
  }

  ImplicitLocOpBuilder b(allocs.front()->getLoc(), anchor);
  ByteMath math(b);
  Skyline skyline;
  tenants = stack(tenants);
  SmallVector<Size> offsets;
  for (const Tenant &tenant : tenants) {
    offsets.push_back(math.max(skyline.getHeights(tenant.first, tenant.last)));
    skyline.raise(tenant.first, tenant.last,
                  math.add(offsets.back(), math.getBytes(tenant)));
  }
  Value memory = provide(b, math.max(skyline.getHeights(0, INT64_MAX)));

  for (auto [tenant, offset] : llvm::zip_equal(tenants, offsets)) {
    memref::AllocOp alloc = tenant.alloc;
    b.setInsertionPoint(alloc);
    b.setLoc(alloc.getLoc());
    Value shift = SizeBuilder(b).materialize(offset);
    alloc.replaceAllUsesWith(memref::ViewOp::create(b, alloc.getType(), memory,
                                                    shift,
                                                    alloc.getDynamicSizes())
                                 .getResult());
    times.erase(alloc);
    alloc.erase();
  }
  return success();
}
