//===- EmitScan.cpp - Loops for a kernel with a running sum ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// One pass serves any number of axes. Along the vector loop, lanes are summed
// by shifting and adding, and a register carries the total on. Each other
// scanned loop keeps a row of totals, one for each point of the loops inside
// it. Totals that take many float32 terms are float64.

#include "Codegen/CPU/Emitters.h"
#include "Codegen/Common/Buffers.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

/// The most vectors that a float32 carry may take.
static constexpr int64_t kMaxNarrowCarry = 16;
/// The least that a tile spans of a parallel vector loop, to stream well.
static constexpr int64_t kMinRowLength = 512;
/// Each task has rows of its own, so this bounds the workspace.
static constexpr int64_t kMaxTasksWithRows = 64;

namespace {
using Loop = LoopNest::Loop;
using Values = LoopNest::Values;

struct Row {
  Loop *loop;
  /// In elements.
  Size length;
  /// The rows of all tasks, and where the current task's begins.
  Value buffer;
  Size begin;
};

class ScanEmitter {
public:
  explicit ScanEmitter(LoopNest &nest)
      : nest(nest), b(nest.b), math(nest.math), lanes(b, nest.getNumLanes()),
        type(cast<ScanKernelOp>(*nest.kernel).getPrefixSum().getType()),
        wideType(type.isF32() ? b.getF64Type() : type) {}

  void run();

private:
  void chooseTiles();
  void emitLoops(Loop *loop);
  void emitVectorLoop();
  Value getZeros(int64_t count, Type element);
  Value sumLanes(Value terms);
  Value addToRow(const Row &row, Value terms);
  Size getPaddedTileSize(const Loop &loop);
  Value add(Value lhs, Value rhs) {
    if (isa<FloatType>(type))
      return arith::AddFOp::create(b, lhs, rhs);
    return arith::AddIOp::create(b, lhs, rhs);
  }

  LoopNest &nest;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  LaneBuilder lanes;
  Type type, wideType;
  SmallVector<Loop *> parallel;
  SmallVector<Row> rows;
  /// For each loop, the steps that a row leaves room for.
  Shape rowShape;
};
} // namespace

Size ScanEmitter::getPaddedTileSize(const Loop &loop) {
  if (!nest.isVectorLoop(loop))
    return loop.tileSize;
  return math.mul(math.ceilDiv(loop.tileSize, nest.numSteps), nest.numSteps);
}

void ScanEmitter::chooseTiles() {
  parallel = nest.select([](const Loop &loop) { return loop.isParallel; });
  SmallVector<Loop *> scanned =
      nest.select([](const Loop &loop) { return !loop.isParallel; });
  Size length = math.max(nest.getProduct(scanned, &Loop::extent), 1);
  Size budget = math.div(nest.taskSize / nest.numPacked, length);

  ArrayRef<Loop *> outer = parallel;
  if (Loop &inner = nest.getVectorLoop(); inner.isParallel) {
    nest.tile(&inner, math.max(budget, kMinRowLength));
    budget = math.div(budget, inner.tileSize);
    outer = outer.drop_back();
  }
  nest.tile(outer, budget);

  for (const Loop &loop : nest.loops)
    rowShape.push_back(getPaddedTileSize(loop));
  for (Loop *loop : scanned) {
    if (nest.isVectorLoop(*loop))
      continue;
    Size steps = math.product(
        ArrayRef(rowShape).drop_front(loop - nest.loops.begin() + 1));
    rows.push_back({loop, math.mul(steps, nest.numPacked), {}, {}});
  }
}

/// What adds nothing: for floats, that is -0.
Value ScanEmitter::getZeros(int64_t count, Type element) {
  TypedAttr zero = isa<FloatType>(element) ? b.getFloatAttr(element, -0.0)
                                           : b.getZeroAttr(element);
  return LaneBuilder(b, count).splat(arith::ConstantOp::create(b, zero));
}

Value ScanEmitter::sumLanes(Value terms) {
  int64_t numLanes = nest.getNumLanes();
  for (int64_t shift = nest.numPacked; shift < numLanes; shift *= 2) {
    // The zeros' last lanes come in, so that this is one funnel shift.
    auto picks =
        llvm::to_vector(llvm::seq(numLanes - shift, 2 * numLanes - shift));
    terms = add(terms, shuffle(b, picks, getZeros(numLanes, type), terms));
  }
  return terms;
}

Value ScanEmitter::addToRow(const Row &row, Value terms) {
  Size offset = 0;
  for (size_t i = row.loop - nest.loops.begin() + 1; i < rowShape.size(); ++i) {
    const Loop &loop = nest.loops[i];
    offset = math.mul(offset, rowShape[i]);
    offset = math.add(offset, math.sub(loop.position, loop.begin));
  }
  Value index =
      math.materialize(math.add(row.begin, math.mul(offset, nest.numPacked)));
  Value before = vector::LoadOp::create(b, lanes.getVectorType(wideType),
                                        row.buffer, index);
  Value totals = add(before, convertLanes(b, terms, wideType));
  vector::StoreOp::create(b, totals, row.buffer, index);
  return totals;
}

void ScanEmitter::emitVectorLoop() {
  Loop &loop = nest.getVectorLoop();
  int64_t numPacked = nest.numPacked;
  Size isShort =
      SizeBuilder().lessEqual(loop.extent.getConstant().value_or(1 << 20),
                              kMaxNarrowCarry * nest.numSteps);
  Type carryType = isShort.is(1) ? type : wideType;
  Values initial;
  if (!loop.isParallel)
    initial.push_back(getZeros(numPacked, carryType));

  nest.forEachVector(
      loop.begin, loop.length, initial, [&](Value mask, ValueRange carried) {
        Values next(carried);
        nest.at(mask).emitBody([&](Value sums) {
          if (!loop.isParallel) {
            sums = sumLanes(sums);
            Value last =
                sliceLanes(b, sums, nest.getNumLanes() - numPacked, numPacked);
            next[0] = add(carried[0], convertLanes(b, last, carryType));
            Value carry = convertLanes(b, carried[0], type);
            sums = add(
                sums, shuffle(b, getGridOffsets(nest.numSteps, 0, numPacked, 1),
                              carry));
          }
          for (const Row &row : llvm::reverse(rows))
            sums = addToRow(row, sums);
          return convertLanes(b, sums, type);
        });
        return next;
      });
}

void ScanEmitter::emitLoops(Loop *loop) {
  if (nest.isVectorLoop(*loop))
    return emitVectorLoop();
  for (const Row &row : rows)
    if (row.loop == loop)
      nest.repeat(row.begin, row.length, nest.getNumLanes(), [&](Size index) {
        Value zeros = getZeros(nest.getNumLanes(), wideType);
        vector::StoreOp::create(b, zeros, row.buffer, math.materialize(index));
      });
  nest.forEachStep(loop, [&] { emitLoops(loop + 1); });
}

void ScanEmitter::run() {
  chooseTiles();
  SmallVector<Loop *> all = nest.select([](const Loop &) { return true; });
  Size hasWork = math.less(0, nest.getProduct(all, &Loop::extent));
  Size numTiles =
      math.select(hasWork, nest.getProduct(parallel, &Loop::numTiles), 0);
  Size tilesPerTask = 1;
  if (!rows.empty())
    tilesPerTask = math.max(math.ceilDiv(numTiles, kMaxTasksWithRows), 1);
  Size numTasks = math.ceilDiv(numTiles, tilesPerTask);
  for (Row &row : rows)
    row.buffer = allocateBuffer(b, math.mul(numTasks, row.length), wideType);

  nest.forEachTask(numTasks, [&](Size task) {
    for (Row &row : rows)
      row.begin = math.mul(task, row.length);
    Size first = math.mul(task, tilesPerTask);
    Size count = tilesPerTask.is(1)
                     ? tilesPerTask
                     : math.min(tilesPerTask, math.sub(numTiles, first));
    nest.repeat(first, count, 1, [&](Size tile) {
      nest.enterTile(parallel, tile);
      emitLoops(nest.loops.begin());
    });
  });
}

void tazza::emitScan(LoopNest &nest) { ScanEmitter(nest).run(); }
