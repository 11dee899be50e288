//===- RegisterTile.cpp - Sums products in registers ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Tiles/RegisterTile.h"

#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

/// Short loops are written out, up to so many products in all.
static constexpr int64_t kMaxUnrolled = 120, kMaxUnrolledSteps = 16;
/// A loop's own instructions are shared among about so many products.
static constexpr int64_t kProductsPerTurn = 24;

Value tazza::addElements(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  if (isa<FloatType>(getDType(lhs)))
    return arith::AddFOp::create(b, lhs, rhs);
  return arith::AddIOp::create(b, lhs, rhs);
}

Value tazza::multiplyElements(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  if (isa<FloatType>(getDType(lhs)))
    return arith::MulFOp::create(b, lhs, rhs);
  return arith::MulIOp::create(b, lhs, rhs);
}

namespace {

/// An offset, whose constant part is kept apart so that it ends up in the
/// instructions' displacements.
struct Displaced {
  Size base = 0;
  int64_t displacement = 0;
};

/// How far the summed loops have come.
struct Cursor {
  Displaced row, vector;
  Size term = 0;
};

class TileMultiplier {
public:
  using Values = ControlFlowBuilder::Values;

  TileMultiplier(ControlFlowBuilder &flow, const RegisterTile &tile)
      : flow(flow), b(flow.b), math(flow.math), lanes(b, tile.numLanes),
        tile(tile) {}

  Values emitLoops(ArrayRef<SummedLoop> loops, Cursor at, Values sums);

private:
  Displaced advance(Displaced offset, Size stride, Size steps);
  Value locate(Size start, Displaced offset);
  Value loadRow(Size start, const TileColumn &column, Displaced offset);
  Cursor advance(Cursor at, ArrayRef<SummedLoop> loops, Size steps);
  void fetch(Cursor at);
  Values emitStep(Cursor at, Values sums);

  ControlFlowBuilder &flow;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  LaneBuilder lanes;
  const RegisterTile &tile;
};

} // namespace

Displaced TileMultiplier::advance(Displaced offset, Size stride, Size steps) {
  Size distance = math.mul(stride, steps);
  if (distance.getConstant())
    offset.displacement += distance.getStatic();
  else
    offset.base = math.add(offset.base, distance);
  return offset;
}

/// Moves along the first of `loops`.
Cursor TileMultiplier::advance(Cursor at, ArrayRef<SummedLoop> loops,
                               Size steps) {
  at.row = advance(at.row, loops.front().rowStride, steps);
  at.vector = advance(at.vector, loops.front().vectorStride, steps);
  if (tile.streams.empty())
    return at;
  for (const SummedLoop &inner : loops.drop_front())
    steps = math.mul(steps, inner.count);
  at.term = math.add(at.term, steps);
  return at;
}

Value TileMultiplier::locate(Size start, Displaced offset) {
  return math.materialize(
      math.add(start, math.add(offset.base, offset.displacement)));
}

Value TileMultiplier::loadRow(Size start, const TileColumn &column,
                              Displaced offset) {
  start = math.add(start, column.rowShift);
  if (column.spread.empty())
    return lanes.splat(
        memref::LoadOp::create(b, tile.rowMemory, locate(start, offset)));
  if (isContiguous(column.spread))
    return lanes.toVector(lanes.load(
        tile.rowMemory, lanes.count(locate(start, offset)), column.spreadMask));
  // Steps whose elements lie in the same vector share its load.
  int64_t shift = llvm::mod(
      offset.displacement,
      llvm::bit_floor<uint64_t>(tile.numLanes - column.spread.back()));
  offset.displacement -= shift;
  Value whole = lanes.toVector(
      lanes.load(tile.rowMemory, lanes.count(locate(start, offset)), {}));
  return shuffle(b,
                 llvm::map_to_vector(column.spread,
                                     [&](int64_t at) { return at + shift; }),
                 whole);
}

void TileMultiplier::fetch(Cursor at) {
  constexpr uint32_t kSecondCache = 2;
  for (const FetchStream &stream : tile.streams)
    memref::PrefetchOp::create(
        b, stream.memory,
        locate(stream.offset, {math.mul(at.term, stream.stride)}),
        /*isWrite=*/false, kSecondCache, /*isDataCache=*/true);
}

TileMultiplier::Values TileMultiplier::emitStep(Cursor at, Values sums) {
  Values factors;
  for (const TileColumn &column : tile.columns)
    factors.push_back(lanes.toVector(lanes.load(
        tile.vectorMemory, lanes.count(locate(column.offset, at.vector)),
        column.mask)));

  Value *sum = sums.begin();
  for (Size start : tile.rows) {
    Value element;
    for (auto [number, column, factor] :
         llvm::enumerate(tile.columns, factors)) {
      if (number == 0 || column.rowShift != tile.columns[number - 1].rowShift)
        element = loadRow(start, column, at.row);
      *sum = tile.usesFMA
                 ? Value(math::FmaOp::create(b, element, factor, *sum))
                 : addElements(b, *sum, multiplyElements(b, element, factor));
      ++sum;
    }
  }
  return sums;
}

TileMultiplier::Values TileMultiplier::emitLoops(ArrayRef<SummedLoop> loops,
                                                 Cursor at, Values sums) {
  if (loops.empty())
    return emitStep(at, sums);
  const SummedLoop &loop = loops.front();
  // Runs `count` steps from `first`, `unroll` of them in each turn.
  auto run = [&](Size first, Size count, int64_t unroll) {
    auto turn = [&](Size step, ValueRange carried) {
      Cursor start = advance(at, loops, step);
      if (loops.size() == 1)
        fetch(start);
      Values values(carried);
      for (int64_t on : llvm::seq(unroll))
        values =
            emitLoops(loops.drop_front(), advance(start, loops, on), values);
      return values;
    };
    sums = flow.repeat(first, count, unroll, sums, turn);
  };

  SizeBuilder constants;
  Size numProducts = std::ssize(sums);
  for (const SummedLoop &inner : loops)
    numProducts = constants.mul(numProducts, inner.count);
  int64_t unroll = 1;
  if (numProducts.getConstant().value_or(INT64_MAX) <= kMaxUnrolled &&
      loop.count.getStatic() <= kMaxUnrolledSteps)
    unroll = std::max<int64_t>(loop.count.getStatic(), 1);
  else if (loops.size() == 1)
    unroll = std::clamp<int64_t>(
        llvm::bit_floor<uint64_t>(kProductsPerTurn / std::ssize(sums)), 1, 2);
  Size rest = math.rem(loop.count, unroll), whole = math.sub(loop.count, rest);
  run(0, whole, unroll);
  run(whole, rest, 1);
  return sums;
}

SmallVector<Value> RegisterTile::multiply(ControlFlowBuilder &flow,
                                          ArrayRef<SummedLoop> loops,
                                          ValueRange sums) const {
  if (auto tasks =
          flow.b.getBlock()->getParent()->getParentOfType<scf::ForallOp>())
    tasks->setAttr(kFinalAddressesAttr, flow.b.getUnitAttr());
  SmallVector<Value> initial(sums);
  if (initial.empty())
    initial.assign(rows.size() * columns.size(),
                   LaneBuilder(flow.b, numLanes).zeros(getDType(rowMemory)));

  SmallVector<SummedLoop> merged;
  for (const SummedLoop &loop : llvm::reverse(loops)) {
    if (loop.count.is(1))
      continue;
    SizeBuilder constants;
    SummedLoop *inner = merged.empty() ? nullptr : &merged.front();
    if (inner &&
        loop.rowStride == constants.mul(inner->rowStride, inner->count) &&
        loop.vectorStride == constants.mul(inner->vectorStride, inner->count))
      inner->count = flow.math.mul(inner->count, loop.count);
    else
      merged.insert(merged.begin(), loop);
  }
  return TileMultiplier(flow, *this).emitLoops(merged, {}, initial);
}
