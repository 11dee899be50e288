//===- EmitRagged.cpp - A launch for rows of any length -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Threads share out the output evenly, however long the rows are, and each
// finds its rows by searching their ends.

#include "Codegen/Common/Buffers.h"
#include "Codegen/GPU/Accesses.h"
#include "Codegen/GPU/Chunk.h"
#include "Codegen/GPU/Emitters.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza::simt {

namespace {
class RaggedEmitter {
public:
  RaggedEmitter(RaggedKernelOp kernel, Launch &launch)
      : kernel(kernel), launch(launch), host(launch.host), math(launch.math),
        numRows(getBufferShape(kernel.getEnds())[0]),
        total(getBufferShape(kernel.getOutput())[0]) {}

  void run(int64_t numLanes, int64_t unroll);

private:
  Size loadEnd(Size row);
  Size findRow(Size position, Size from, Size reach);
  Size emitLanes(const Index &first, int64_t numLanes, Size from, Size reach);

  RaggedKernelOp kernel;
  Launch &launch;
  Host &host;
  SizeBuilder &math;
  Size numRows, total;
};
} // namespace

Size RaggedEmitter::loadEnd(Size row) {
  return Value(arith::IndexCastOp::create(launch.b, launch.b.getIndexType(),
                                          load(launch, kernel.getEnds(), row)));
}

/// The first row, from `from` on, that ends after `position`, or else the last.
/// Strides of `reach` and up pass over it, and ever shorter ones close in.
Size RaggedEmitter::findRow(Size position, Size from, Size reach) {
  ImplicitLocOpBuilder &b = launch.b;
  Size last = host.sub(numRows, 1);
  SmallVector<Value> initial = math.materialize({from, reach});
  initial.push_back(math.materializeCondition(1));
  auto loop = scf::WhileOp::create(b, ValueRange(initial).getTypes(), initial,
                                   /*beforeBuilder=*/nullptr,
                                   /*afterBuilder=*/nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  Size row = loop.getBeforeArguments()[0],
       stride = loop.getBeforeArguments()[1];
  Size next = math.add(row, stride);
  Size isPassed = math.both(
      math.lessEqual(next, last),
      math.lessEqual(loadEnd(math.min(math.sub(next, 1), last)), position));
  Size isGrowing = math.both(loop.getBeforeArguments()[2], isPassed);
  stride = math.select(isGrowing, math.mul(stride, 2), math.div(stride, 2));
  SmallVector<Value> state =
      math.materialize({math.select(isPassed, next, row), stride});
  state.push_back(math.materializeCondition(isGrowing));
  scf::ConditionOp::create(b, math.less(0, stride).getValue(), state);
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, loop.getAfterArguments());
  return loop.getResult(0);
}

/// Returns the row of the last lane.
Size RaggedEmitter::emitLanes(const Index &first, int64_t numLanes, Size from,
                              Size reach) {
  SmallVector<Index> positions, rows, columns;
  Size row = from, begin, end;
  auto enterRow = [&](Size position, Size stride) {
    Size found = findRow(position, row, stride);
    Size previous = loadEnd(math.max(math.sub(found, 1), 0));
    return math.materialize(
        {found, math.select(math.less(0, found), previous, 0), loadEnd(found)});
  };
  for (int64_t lane : llvm::seq(numLanes)) {
    Size position = launch.evaluate(positions.emplace_back(first + lane));
    SmallVector<Value> state =
        lane == 0 ? enterRow(position, reach)
                  : launch.choose(
                        math.less(position, end),
                        [&] { return math.materialize({row, begin, end}); },
                        [&] { return enterRow(position, 1); });
    std::tie(row, begin, end) = std::tuple(state[0], state[1], state[2]);
    // Whatever the ends hold, the body gets a point that it has.
    Size column = math.min(math.max(math.sub(position, begin), 0),
                           host.sub(kernel.getWidth(), 1));
    rows.push_back(Index::fromThread(row));
    columns.push_back(Index::fromThread(column));
  }
  LaneEvaluator body(launch, kernel.getBody(), numLanes);
  body.bind(kernel.getBody()->getArgument(0), rows);
  body.bind(kernel.getBody()->getArgument(1), columns);
  store(launch, body.evaluateYield(), kernel.getOutput(), positions);
  return row;
}

void RaggedEmitter::run(int64_t numLanes, int64_t unroll) {
  Size hasWork =
      host.both(host.less(0, numRows), host.less(0, kernel.getWidth()));
  Size size = host.select(hasWork, total, 0);
  Size numChunks = host.div(size, numLanes);
  Size allRows = host.roundUpToPowerOf2(numRows, int64_t(1) << 62);
  // The rows that a block's threads span at once, if all were of one length.
  Size meanLength = host.max(host.div(size, host.max(numRows, 1)), 1);
  Size reach = host.roundUpToPowerOf2(
      host.div(launch.numThreads * numLanes, meanLength), INT32_MAX);

  int64_t tileSize = launch.numThreads * unroll;
  launch.forEachTile(host.ceilDiv(numChunks, tileSize), [&](Size tile) {
    Size first = math.add(math.mul(tile, tileSize), launch.thread);
    Size start = findRow(math.mul(tile, tileSize * numLanes), 0, allRows);
    launch.repeat(first, math.min(tileSize, math.sub(numChunks, first)),
                  launch.numThreads, math.materialize(start),
                  [&](Size chunk, ValueRange from) {
                    return math.materialize(
                        ArrayRef(emitLanes(Index::fromThread(chunk) * numLanes,
                                           numLanes, from.front(), reach)));
                  });
  });
  launch.inFirstThreads(host.rem(size, numLanes), [&] {
    Size position = math.add(host.mul(numChunks, numLanes), launch.thread);
    emitLanes(Index::fromThread(position), 1, 0, allRows);
  });
}

void emitRagged(RaggedKernelOp kernel, GPUScheduleAttr schedule) {
  Host host(kernel);
  Launch::build(host, "join_rows", schedule.getThreads(), [&](Launch &launch) {
    RaggedEmitter(kernel, launch)
        .run(launch.isSafe() ? 1 : schedule.getLanes(), schedule.getUnroll());
  });
}

} // namespace mlir::tazza::simt
