//===- Lanes.cpp - One value for each lane of a vector --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Lanes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

/// Larger lane offsets are left to run-time arithmetic, so these never wrap.
static constexpr int64_t kMaxOffset = int64_t(1) << 30;

static bool areSmall(ArrayRef<int64_t> offsets) {
  return llvm::all_of(offsets, [](int64_t offset) {
    return offset > -kMaxOffset && offset < kMaxOffset;
  });
}

Value tazza::shuffle(ImplicitLocOpBuilder &b, ArrayRef<int64_t> picks,
                     Value first, Value second) {
  if (isContiguous(picks) &&
      cast<VectorType>(first.getType()).getNumElements() == std::ssize(picks))
    return first;
  return b.createOrFold<vector::ShuffleOp>(first, second ? second : first,
                                           picks);
}

Value tazza::sliceLanes(ImplicitLocOpBuilder &b, Value vector, int64_t begin,
                        int64_t count, int64_t stride) {
  LaneOffsets picks;
  for (int64_t lane = 0; lane < count; ++lane)
    picks.push_back(begin + lane * stride);
  return shuffle(b, picks, vector);
}

Value tazza::allocateInTask(ImplicitLocOpBuilder &b, int64_t count,
                            Type element) {
  constexpr int64_t kCacheLine = 64;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(
      b.getBlock()->getParent()->getParentOfType<scf::ForallOp>().getBody());
  return memref::AllocaOp::create(b, MemRefType::get(count, element),
                                  b.getI64IntegerAttr(kCacheLine));
}

Value tazza::convertLanes(ImplicitLocOpBuilder &b, Value vector, Type element) {
  auto type = cast<VectorType>(vector.getType());
  if (type.getElementType() == element)
    return vector;
  if (type.getElementTypeBitWidth() < element.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, type.clone(element), vector);
  return arith::TruncFOp::create(b, type.clone(element), vector);
}

Lanes Lanes::affine(Value base, LaneOffsets offsets) {
  if (llvm::count(offsets, 0) == std::ssize(offsets))
    offsets.clear();
  return {base, std::move(offsets), {}};
}

Value LaneBuilder::constants(ArrayRef<int64_t> values, Type element) {
  SmallVector<Attribute> attributes =
      llvm::map_to_vector(values, [&](int64_t value) -> Attribute {
        return b.getIntegerAttr(element, value);
      });
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(getVectorType(element), attributes));
}

Value LaneBuilder::splat(Value scalar) {
  return b.createOrFold<vector::BroadcastOp>(getVectorType(scalar.getType()),
                                             scalar);
}

Value LaneBuilder::zeros(Type element) {
  return arith::ConstantOp::create(b, b.getZeroAttr(getVectorType(element)));
}

Value LaneBuilder::toVector(const Lanes &lanes) {
  if (lanes.isVarying())
    return lanes.vector;
  Value base = splat(lanes.scalar);
  if (lanes.isUniform())
    return base;
  return b.createOrFold<arith::AddIOp>(
      base, constants(lanes.offsets, b.getIndexType()));
}

/// The offsets of lhs + factor * rhs, unless they grow large.
static std::optional<LaneOffsets>
combineOffsets(const Lanes &lhs, const Lanes &rhs, int64_t factor) {
  if (lhs.isVarying() || rhs.isVarying() || !areSmall(factor))
    return std::nullopt;
  LaneOffsets offsets = lhs.offsets;
  offsets.resize(std::max(lhs.offsets.size(), rhs.offsets.size()));
  for (auto [offset, other] : llvm::zip(offsets, rhs.offsets))
    offset += factor * other;
  return areSmall(offsets) ? std::optional(offsets) : std::nullopt;
}

Lanes LaneBuilder::add(const Lanes &lhs, const Lanes &rhs) {
  if (std::optional<LaneOffsets> offsets = combineOffsets(lhs, rhs, 1))
    return Lanes::affine(b.createOrFold<arith::AddIOp>(lhs.scalar, rhs.scalar),
                         *offsets);
  Value left = toVector(lhs);
  return Lanes::varying(b.createOrFold<arith::AddIOp>(left, toVector(rhs)));
}

Lanes LaneBuilder::sub(const Lanes &lhs, const Lanes &rhs) {
  if (std::optional<LaneOffsets> offsets = combineOffsets(lhs, rhs, -1))
    return Lanes::affine(b.createOrFold<arith::SubIOp>(lhs.scalar, rhs.scalar),
                         *offsets);
  Value left = toVector(lhs);
  return Lanes::varying(b.createOrFold<arith::SubIOp>(left, toVector(rhs)));
}

Lanes LaneBuilder::mul(const Lanes &lhs, const Lanes &rhs) {
  if (lhs.isUniform() && !rhs.isUniform())
    return mul(rhs, lhs);
  std::optional<LaneOffsets> offsets;
  if (lhs.isUniform())
    offsets.emplace();
  else if (rhs.isUniform() && Size(rhs.scalar).getConstant())
    offsets = combineOffsets(rhs, lhs, Size(rhs.scalar).getStatic());
  if (offsets)
    return Lanes::affine(b.createOrFold<arith::MulIOp>(lhs.scalar, rhs.scalar),
                         *offsets);
  Value left = toVector(lhs);
  return Lanes::varying(b.createOrFold<arith::MulIOp>(left, toVector(rhs)));
}

Lanes LaneBuilder::linearize(ArrayRef<Lanes> indices, ArrayRef<Size> shape) {
  if (indices.empty())
    return Lanes::uniform(math.materialize(0));
  Lanes offset = indices.front();
  for (auto [index, size] : llvm::drop_begin(llvm::zip_equal(indices, shape)))
    offset = add(mul(offset, Lanes::uniform(math.materialize(size))), index);
  return offset;
}

Value LaneBuilder::compare(arith::CmpIPredicate predicate, const Lanes &lhs,
                           const Lanes &rhs) {
  using Is = arith::CmpIPredicate;
  std::optional<LaneOffsets> offsets = combineOffsets(lhs, rhs, -1);
  if (!offsets || offsets->empty() ||
      !llvm::is_contained({Is::slt, Is::sle, Is::sgt, Is::sge}, predicate)) {
    Value left = toVector(lhs);
    return arith::CmpIOp::create(b, predicate, left, toVector(rhs));
  }
  // Past the offsets' range, every gap compares alike.
  Size gap = math.sub(rhs.scalar, lhs.scalar);
  gap = math.min(math.max(gap, -kMaxOffset), kMaxOffset);
  Value bound = splat(b.createOrFold<arith::IndexCastOp>(
      b.getI32Type(), math.materialize(gap)));
  return b.createOrFold<arith::CmpIOp>(
      predicate, constants(*offsets, b.getI32Type()), bound);
}

Value LaneBuilder::materialize(LaneMask mask) {
  if (mask.value)
    return mask.value;
  return splat(math.materializeCondition(1));
}

/// For each element of the window, the first lane that is at it.
static LaneOffsets findFirstLanes(ArrayRef<int64_t> offsets, Window window) {
  LaneOffsets lanes(window.length, kNoLane);
  for (int64_t lane : llvm::reverse(llvm::seq<int64_t>(offsets.size())))
    if (int64_t at = offsets[lane] - window.begin;
        at >= 0 && at < window.length)
      lanes[at] = lane;
  return lanes;
}

Value LaneBuilder::getWindowMask(Value mask, ArrayRef<int64_t> firstLanes) {
  if (!mask)
    return mask;
  LaneOffsets picks(firstLanes);
  llvm::replace(picks, kNoLane, numLanes);
  return shuffle(b, picks, mask, zeros(b.getI1Type()));
}

Value LaneBuilder::whereAny(Value mask, Value otherwise,
                            function_ref<Value()> build) {
  Value any = vector::ReductionOp::create(b, vector::CombiningKind::OR, mask);
  auto ifOp =
      scf::IfOp::create(b, otherwise.getType(), any, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(ifOp.thenBlock());
  scf::YieldOp::create(b, build());
  b.setInsertionPointToStart(ifOp.elseBlock());
  scf::YieldOp::create(b, otherwise);
  return ifOp.getResult(0);
}

Value LaneBuilder::loadUniform(Value buffer, Value offset, LaneMask mask) {
  auto load = [&]() -> Value {
    return memref::LoadOp::create(b, buffer, offset);
  };
  // A tail always has a lane that is on.
  if (mask.isPrefix)
    return load();
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(buffer)));
  return whereAny(mask.value, zero, load);
}

Value LaneBuilder::loadContiguous(Value buffer, Size begin, int64_t length,
                                  Value mask) {
  auto type = VectorType::get(length, getElementTypeOrSelf(buffer));
  Value index = math.materialize(begin);
  if (!mask)
    return vector::LoadOp::create(b, type, buffer, index);
  return vector::MaskedLoadOp::create(
      b, type, buffer, index, mask,
      arith::ConstantOp::create(b, b.getZeroAttr(type)));
}

Lanes LaneBuilder::load(Value buffer, const Lanes &offset, LaneMask mask) {
  if (offset.isUniform())
    return Lanes::uniform(loadUniform(buffer, offset.scalar, mask));

  ArrayRef<int64_t> offsets = offset.offsets;
  SmallVector<Window> windows = findWindows(offsets, /*isStore=*/false);
  // An element takes its mask from the first lane at it, which must speak for
  // the others.
  bool sharesElements =
      DenseSet<int64_t>(llvm::from_range, offsets).size() != offsets.size();
  if (windows.empty() || (sharesElements && !mask.isPrefix)) {
    Type element = getElementTypeOrSelf(buffer);
    Value base = math.materialize(0), indices = toVector(offset);
    Value enabled = materialize(mask);
    return Lanes::varying(vector::GatherOp::create(b, getVectorType(element),
                                                   buffer, base, indices,
                                                   enabled, zeros(element)));
  }

  Value result;
  for (Window window : windows) {
    Value windowMask =
        getWindowMask(mask.value, findFirstLanes(offsets, window));
    Value loaded = loadContiguous(buffer, math.add(offset.scalar, window.begin),
                                  window.length, windowMask);
    LaneOffsets spread, merge;
    for (auto [lane, at] : llvm::enumerate(offsets)) {
      bool isInside = at >= window.begin && at < window.begin + window.length;
      spread.push_back(isInside ? at - window.begin : kNoLane);
      merge.push_back(lane + (isInside ? numLanes : 0));
    }
    loaded = shuffle(b, spread, loaded);
    result = result ? shuffle(b, merge, result, loaded) : loaded;
  }
  return Lanes::varying(result);
}

void LaneBuilder::storeContiguous(Value vector, Value buffer, Size begin,
                                  Value mask) {
  Value index = math.materialize(begin);
  if (mask)
    vector::MaskedStoreOp::create(b, buffer, index, mask, vector);
  else
    vector::StoreOp::create(b, vector, buffer, index);
}

void LaneBuilder::store(Value vector, Value buffer, const Lanes &offset,
                        LaneMask mask) {
  // Lanes never store to one place, so a uniform offset means a single lane.
  if (offset.isUniform())
    return storeContiguous(vector, buffer, offset.scalar, mask.value);

  SmallVector<Window> windows = findWindows(offset.offsets, /*isStore=*/true);
  if (windows.empty()) {
    Value base = math.materialize(0), indices = toVector(offset);
    vector::ScatterOp::create(b, /*resultType=*/nullptr, buffer, base, indices,
                              materialize(mask), vector);
  }
  for (Window window : windows) {
    LaneOffsets lanes = findFirstLanes(offset.offsets, window);
    Value windowMask = getWindowMask(mask.value, lanes);
    Value arranged = shuffle(b, lanes, vector);
    storeContiguous(arranged, buffer, math.add(offset.scalar, window.begin),
                    windowMask);
  }
}
