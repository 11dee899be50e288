//===- Team.cpp - Threads that work on one result -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Team.h"

#include "Codegen/GPU/Accesses.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::tazza::simt {

Value add(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  return ArithBuilder(b, b.getLoc()).add(lhs, rhs);
}

Value getNothing(ImplicitLocOpBuilder &b, Type type) {
  TypedAttr zero =
      isa<FloatType>(type) ? b.getFloatAttr(type, -0.0) : b.getZeroAttr(type);
  return arith::ConstantOp::create(b, zero);
}

Type getTotalType(Type term) {
  return term.isF32() ? Float64Type::get(term.getContext()) : term;
}

Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  return convertScalarToDtype(b, b.getLoc(), value, type,
                              /*isUnsignedCast=*/true);
}

Team::Team(Launch &launch, Size size)
    : size(size), launch(launch), b(launch.b), math(launch.math),
      warpWidth(launch.host.min(size, kWarpSize)),
      numWarps(launch.host.ceilDiv(size, kWarpSize)) {
  int64_t lastThread = launch.numThreads - 1;
  std::tie(number, rank) = launch.split(launch.thread, size, lastThread);
  std::tie(warp, lane) = launch.split(launch.thread, kWarpSize, lastThread);
}

Value Team::shuffle(Value value, gpu::ShuffleMode mode, Size other) {
  // A shuffle moves 32 bits.
  Type type = value.getType(), word = b.getI32Type();
  Type bitsType = b.getIntegerType(type.getIntOrFloatBitWidth());
  auto toWord = [&](Size size) {
    return b.createOrFold<arith::IndexCastOp>(word, math.materialize(size));
  };
  Value offset = toWord(other), width = toWord(kWarpSize);
  auto move = [&](Value bits) {
    auto moved =
        gpu::ShuffleOp::create(b, convert(b, bits, word), offset, width, mode);
    return convert(b, moved.getShuffleResult(), bitsType);
  };
  Value bits = b.createOrFold<arith::BitcastOp>(bitsType, value);
  Value result = move(bits);
  if (bitsType.isInteger(64)) {
    Value half = arith::ConstantIntOp::create(b, bitsType, 32);
    Value high = move(arith::ShRUIOp::create(b, bits, half));
    result =
        arith::OrIOp::create(b, result, arith::ShLIOp::create(b, high, half));
  }
  return b.createOrFold<arith::BitcastOp>(type, result);
}

Value Team::select(Size condition, function_ref<Value()> onTrue,
                   Value onFalse) {
  if (condition.getConstant())
    return condition.is(0) ? onFalse : onTrue();
  return arith::SelectOp::create(b, condition.getValue(), onTrue(), onFalse);
}

Values Team::reduceInWarp(Values values, Size width, int64_t maxWidth,
                          Combine combine) {
  for (int64_t step = 1; step < maxWidth; step *= 2) {
    Size isInTeam = math.less(step, width);
    for (auto [which, value] : llvm::enumerate(values))
      value = select(
          isInTeam,
          [&] {
            return combine(which, value,
                           shuffle(value, gpu::ShuffleMode::XOR, step));
          },
          value);
  }
  return values;
}

Values Team::reduce(Values values, Combine combine) {
  values = reduceInWarp(values, warpWidth, kWarpSize, combine);
  int64_t warpsInBlock = launch.numThreads / kWarpSize;
  auto acrossWarps = [&] {
    Values shared = llvm::map_to_vector(values, [&](Value value) {
      return launch.allocateShared(warpsInBlock, value.getType());
    });
    launch.when(math.equal(lane, 0), [&] {
      for (auto [value, buffer] : llvm::zip_equal(values, shared))
        store(launch, value, buffer, warp);
    });
    launch.waitForBlock();
    Size source = math.add(math.mul(number, numWarps),
                           launch.split(lane, numWarps, kWarpSize).second);
    Values totals = llvm::map_to_vector(
        shared, [&](Value buffer) { return load(launch, buffer, source); });
    launch.waitForBlock();
    return reduceInWarp(totals, numWarps, warpsInBlock, combine);
  };
  return launch.choose(math.less(1, numWarps), acrossWarps,
                       [&] { return values; });
}

void Team::scanAcrossWarps(MutableArrayRef<Sums> sums) {
  int64_t warpsInBlock = launch.numThreads / kWarpSize;
  Type type = sums.front().total.getType();
  Value shared = launch.allocateShared(sums.size() * warpsInBlock, type);
  launch.when(math.equal(lane, 0), [&] {
    for (auto [which, sum] : llvm::enumerate(sums))
      store(launch, sum.total, shared, math.add(warp, which * warpsInBlock));
  });
  launch.waitForBlock();
  SmallVector<Value> totals = load(launch, shared,
                                   llvm::to_vector_of<Index>(llvm::seq<int64_t>(
                                       sums.size() * warpsInBlock)));
  launch.waitForBlock();

  Value nothing = getNothing(b, type);
  Size first = math.mul(number, numWarps), end = math.add(first, numWarps);
  for (auto [which, sum] : llvm::enumerate(sums)) {
    Value total = nothing, before = nothing;
    for (int64_t other : llvm::seq(warpsInBlock)) {
      before = select(math.equal(warp, other), [&] { return total; }, before);
      total = select(
          math.both(math.lessEqual(first, other), math.less(other, end)),
          [&] { return add(b, total, totals[which * warpsInBlock + other]); },
          total);
    }
    sum = {add(b, before, sum.before), total};
  }
}

SmallVector<Team::Sums> Team::scan(ValueRange terms) {
  Size place = launch.split(lane, warpWidth, kWarpSize - 1).second;
  Size lastLane = math.add(math.sub(lane, place), math.sub(warpWidth, 1));
  auto hasBelow = [&](int64_t step) {
    return math.both(math.less(step, warpWidth), math.lessEqual(step, place));
  };
  SmallVector<Sums> sums;
  for (Value sum : terms) {
    auto fetch = [&](int64_t step) {
      return shuffle(sum, gpu::ShuffleMode::UP, step);
    };
    for (int64_t step = 1; step < kWarpSize; step *= 2)
      sum =
          select(hasBelow(step), [&] { return add(b, fetch(step), sum); }, sum);
    Value before = select(
        hasBelow(1), [&] { return fetch(1); }, getNothing(b, sum.getType()));
    sums.push_back({before, shuffle(sum, gpu::ShuffleMode::IDX, lastLane)});
  }

  auto flatten = [](ArrayRef<Sums> pairs) {
    Values values;
    for (Sums pair : pairs)
      values.append({pair.before, pair.total});
    return values;
  };
  Values chosen = launch.choose(
      math.less(1, numWarps),
      [&] {
        SmallVector<Sums> wider = sums;
        scanAcrossWarps(wider);
        return flatten(wider);
      },
      [&] { return flatten(sums); });
  for (auto [which, sum] : llvm::enumerate(sums))
    sum = {chosen[2 * which], chosen[2 * which + 1]};
  return sums;
}

Values reduceDownColumns(Launch &launch, Values values, Size row, Size width,
                         Size depth, Combine combine) {
  SizeBuilder &math = launch.math;
  auto throughShared = [&] {
    Values totals = values;
    Values shared = llvm::map_to_vector(values, [&](Value value) {
      return launch.allocateShared(launch.numThreads, value.getType());
    });
    // In each round, the lower rows hand their totals to the upper ones.
    auto fold = [&](Size round, ValueRange before) {
      Size half = launch.b.createOrFold<arith::ShRUIOp>(
          math.materialize(launch.host.roundUpToPowerOf2(depth, INT32_MAX)),
          math.materialize(round));
      launch.when(math.lessEqual(half, row), [&] {
        for (auto [value, buffer] : llvm::zip_equal(before, shared))
          store(launch, value, buffer, launch.thread);
      });
      launch.waitForBlock();
      Size hasPartner = math.both(math.less(row, half),
                                  math.less(math.add(row, half), depth));
      auto takeOver = [&] {
        Size partner = math.add(launch.thread, math.mul(half, width));
        Values sums(before);
        for (auto [which, sum] : llvm::enumerate(sums))
          sum = combine(which, sum, load(launch, shared[which], partner));
        return sums;
      };
      Values after =
          launch.choose(hasPartner, takeOver, [&] { return Values(before); });
      launch.waitForBlock();
      return after;
    };
    return launch.repeat(1, launch.host.ceilLog2(depth), 1, totals, fold);
  };
  return depth.is(1) ? values : throughShared();
}

} // namespace mlir::tazza::simt
