//===- EmitRagged.cpp - A launch for rows of any length -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Blocks share out the output evenly, however long the rows are. Each row that
// starts in a block's stretch leaves its number there, in shared memory, and a
// running maximum spreads the numbers over the elements that follow.

#include "Codegen/GPU/Emit/Accesses.h"
#include "Codegen/GPU/Emit/Chunk.h"
#include "Codegen/GPU/Emit/Emitters.h"
#include "Codegen/GPU/Emit/Team.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

namespace mlir::tazza::simt {

/// A block searches once, for its first row, and then takes up to this many
/// steps, if that leaves enough blocks.
static constexpr int64_t kMaxStepsPerTile = 16;
static constexpr int64_t kEnoughTiles = 2048;

namespace {
class RaggedEmitter {
public:
  RaggedEmitter(RaggedKernelOp kernel, GPUScheduleAttr schedule, Launch &launch)
      : kernel(kernel), launch(launch), host(launch.host), b(launch.b),
        math(launch.math), numLanes(schedule.getLanes()),
        unroll(schedule.getUnroll()),
        stepSize(launch.numThreads * numLanes * unroll),
        numRows(getBufferShape(kernel.getEnds())[0]),
        total(getBufferShape(kernel.getOutput())[0]),
        team(launch, launch.numThreads),
        marks(launch.allocateShared(stepSize, b.getI64Type())) {}

  void run();

private:
  Size toSize(Value number) {
    return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), number);
  }
  Value toNumber(Size size) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(),
                                              math.materialize(size));
  }
  Size loadEnd(Size row) { return toSize(load(launch, kernel.getEnds(), row)); }
  Size loadBegin(Size row);
  Size findRow(Size position);
  SmallVector<Index> getPlaces(int64_t stripe);
  void markRows(Size start, Size firstRow);
  void storeLanes(ArrayRef<Index> positions, ValueRange numbers);
  Value takeStep(Size step, Value firstRow);

  RaggedKernelOp kernel;
  Launch &launch;
  Host &host;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  int64_t numLanes, unroll, stepSize;
  Size numRows, total;
  Team team;
  Value marks;
};
} // namespace

Size RaggedEmitter::loadBegin(Size row) {
  Size previous = loadEnd(math.max(math.sub(row, 1), 0));
  return math.select(math.less(0, row), previous, 0);
}

/// The first row that ends after `position`, or else the last.
Size RaggedEmitter::findRow(Size position) {
  Size last = host.sub(numRows, 1);
  Size numHalvings = host.ceilLog2(host.max(numRows, 1));
  auto halve = [&](Size, ValueRange state) {
    Size row = state[0], stride = math.div(state[1], 2);
    Size next = math.min(math.add(row, stride), last);
    Size isPassed = math.lessEqual(loadBegin(next), position);
    return math.materialize({math.select(isPassed, next, row), stride});
  };
  return launch.repeat(0, numHalvings, 1,
                       math.materialize({0, host.shiftLeft(1, numHalvings)}),
                       halve)[0];
}

SmallVector<Index> RaggedEmitter::getPlaces(int64_t stripe) {
  Index first = Index::fromThread(team.getPlace(stripe, unroll)) * numLanes;
  return llvm::map_to_vector(llvm::seq(numLanes),
                             [&](int64_t lane) { return first + lane; });
}

void RaggedEmitter::markRows(Size start, Size firstRow) {
  Value first = math.materialize(math.add(firstRow, launch.thread));
  auto loop = scf::WhileOp::create(b, first.getType(), first,
                                   /*beforeBuilder=*/nullptr,
                                   /*afterBuilder=*/nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  Size row = loop.getBeforeArguments()[0];
  Size known = math.min(row, host.sub(numRows, 1));
  Size begin = loadBegin(known), end = loadEnd(known);
  Size goesOn = math.both(math.less(row, numRows),
                          math.less(begin, math.add(start, stepSize)));
  Size startsHere =
      math.both(math.lessEqual(start, begin), math.less(begin, end));
  launch.when(math.both(goesOn, startsHere), [&] {
    store(launch, toNumber(row), marks, math.sub(begin, start));
  });
  scf::ConditionOp::create(b, math.materializeCondition(goesOn),
                           math.materialize(math.add(row, launch.numThreads)));
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, loop.getAfterArguments());
}

void RaggedEmitter::storeLanes(ArrayRef<Index> positions, ValueRange numbers) {
  SmallVector<Index> rows, columns;
  for (auto [position, number] : llvm::zip_equal(positions, numbers)) {
    Size row = toSize(number);
    // Whatever the ends hold, the body gets a point that it has.
    Size column = math.sub(launch.evaluate(position), loadBegin(row));
    column = math.min(math.max(column, 0), host.sub(kernel.getWidth(), 1));
    rows.push_back(Index::fromThread(row));
    columns.push_back(Index::fromThread(column));
  }
  LaneEvaluator body(launch, kernel.getBody(), numLanes);
  body.bind(kernel.getBody()->getArgument(0), rows);
  body.bind(kernel.getBody()->getArgument(1), columns);
  Values elements = body.evaluateYield();

  auto isInside = [&](const Index &position) {
    return math.less(launch.evaluate(position), total);
  };
  launch.when(
      isInside(positions.back()),
      [&] { store(launch, elements, kernel.getOutput(), positions); },
      [&] {
        for (auto [element, position] :
             llvm::drop_end(llvm::zip_equal(elements, positions)))
          launch.when(isInside(position), [&] {
            store(launch, element, kernel.getOutput(), position);
          });
      });
}

/// Returns the row of the step's last element.
Value RaggedEmitter::takeStep(Size step, Value firstRow) {
  for (int64_t stripe : llvm::seq(unroll))
    store(launch, Values(numLanes, firstRow), marks, getPlaces(stripe));
  launch.waitForBlock();
  markRows(math.mul(step, stepSize), toSize(firstRow));
  launch.waitForBlock();

  auto later = [&](Value lhs, Value rhs) -> Value {
    return arith::MaxSIOp::create(b, lhs, rhs);
  };
  SmallVector<Values> rows;
  Values lasts;
  for (int64_t stripe : llvm::seq(unroll)) {
    Values &lanes = rows.emplace_back(load(launch, marks, getPlaces(stripe)));
    std::partial_sum(lanes.begin(), lanes.end(), lanes.begin(), later);
    lasts.push_back(lanes.back());
  }
  Team::Scanned scanned =
      team.scan(lasts, /*isInclusive=*/false, firstRow, later)[0];
  for (auto [stripe, lanes, before] : llvm::enumerate(rows, scanned.prefixes)) {
    for (Value &row : lanes)
      row = later(before, row);
    storeLanes(llvm::map_to_vector(getPlaces(stripe),
                                   [&](const Index &place) {
                                     return Index::fromThread(step) * stepSize +
                                            place;
                                   }),
               lanes);
  }
  return scanned.total;
}

void RaggedEmitter::run() {
  Size hasWork =
      host.both(host.less(0, numRows), host.less(0, kernel.getWidth()));
  Size numSteps = host.ceilDiv(host.select(hasWork, total, 0), stepSize);
  Size stepsPerTile =
      host.clamp(host.div(numSteps, kEnoughTiles), 1, kMaxStepsPerTile);
  launch.forEachTile(host.ceilDiv(numSteps, stepsPerTile), [&](Size tile) {
    Size first = math.mul(tile, stepsPerTile);
    launch.repeat(first, math.min(stepsPerTile, math.sub(numSteps, first)), 1,
                  toNumber(findRow(math.mul(first, stepSize))),
                  [&](Size step, ValueRange row) {
                    return Values{takeStep(step, row.front())};
                  });
  });
}

void emitRagged(RaggedKernelOp kernel, GPUScheduleAttr schedule, Host &host) {
  Launch::build(host, "join_rows", schedule.getThreads(), [&](Launch &launch) {
    RaggedEmitter(kernel, schedule, launch).run();
  });
}

} // namespace mlir::tazza::simt
