//===- EmitSort.cpp - Tasks for a sort ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A task sorts some rows, one after another in scratch of its own. Where rows
// are too few for the threads, each is first split into pieces, in rounds that
// double their number, and a task sorts a piece. Those are the very splits that
// one task would have made, so no result depends on the threads.

#include "Codegen/CPU/Emit/Emitters.h"
#include "Codegen/CPU/Sort/Quicksort.h"
#include "Codegen/CPU/Sort/SortRows.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
class SortEmitter {
public:
  SortEmitter(SortKernelOp kernel, CPUScheduleAttr schedule)
      : tasks(kernel), b(tasks.b), math(tasks.math),
        items(tasks, kernel, schedule.getLanes()), rows(items, kernel),
        quicksort(items, rows.length, rows.count, kernel.getRanks()),
        taskSize(schedule.getTaskSize()) {}

  void run();

private:
  void chooseTasks();
  void readInParts();
  void splitIntoPieces();
  Segment readRow(Size row, Size slot);
  void emitTask(Size task);

  TaskBuilder tasks;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  ItemBuilder items;
  SortRows rows;
  Quicksort quicksort;
  int64_t taskSize;

  /// Whether rows are split, in how many rounds, and into how many pieces.
  Size isSplit = 0, numRounds = 0, numPieces = 1;
  /// A slot is the scratch of one row.
  Size numTasks, numSlots;
  /// The segments of all rows.
  Value pieces;
};
} // namespace

void SortEmitter::chooseTasks() {
  Size numRows = math.select(math.less(0, rows.count), rows.numRows, 0);
  Size rowsPerTask = math.max(math.div(taskSize, math.max(rows.length, 1)), 1);
  numSlots = numTasks =
      tasks.countCostlyTasks(math.ceilDiv(numRows, rowsPerTask));
  Size mostPieces = math.div(rows.length, taskSize);
  Size wantsFew = rows.wantsFew();
  if (mostPieces.getConstant().value_or(2) < 2 || wantsFew.is(1))
    return;

  Size wanted =
      math.div(tasks.countCostlyTasks(INT64_MAX), math.max(numRows, 1));
  Size isAlone = math.equal(Value(NumThreadsOp::create(b)), 1);
  wanted = math.select(math.either(isAlone, wantsFew), 1,
                       math.max(math.min(wanted, mostPieces), 1));
  numRounds = math.sub(63, Value(math::CountLeadingZerosOp::create(
                               b, math.materialize(wanted))));
  numPieces = Value(arith::ShLIOp::create(b, math.materialize(1),
                                          math.materialize(numRounds)));
  isSplit = math.less(1, numPieces);
  numSlots = math.select(isSplit, numRows, numSlots);
  numTasks = math.select(isSplit, math.mul(numRows, numPieces), numTasks);
}

void SortEmitter::readInParts() {
  Size numVectors = math.ceilDiv(rows.length, items.numLanes);
  tasks.forEachTask(math.select(isSplit, numTasks, 0), [&](Size task) {
    Size row = math.div(task, numPieces), part = math.rem(task, numPieces);
    Span vectors = tasks.getShare(numVectors, numPieces, part);
    Size begin = math.mul(vectors.begin, items.numLanes);
    Size length = math.min(math.mul(vectors.length, items.numLanes),
                           math.sub(rows.length, begin));
    rows.read(row, {begin, length}, quicksort.getRowOffset(row));
    // All pieces but the first start out empty.
    Size numItems = math.select(math.equal(part, 0), rows.length, 0);
    quicksort.storeSegment(quicksort.getWhole(numItems), pieces, task);
  });
}

void SortEmitter::splitIntoPieces() {
  tasks.repeat(0, numRounds, 1, [&](Size round) {
    Size span = Value(arith::ShRUIOp::create(b, math.materialize(numPieces),
                                             math.materialize(round)));
    tasks.forEachTask(math.div(numTasks, span), [&](Size task) {
      Size first = math.mul(task, span);
      Segment piece = quicksort.loadSegment(pieces, first);
      tasks.when(quicksort.needsSplit(piece), [&] {
        auto [low, high] = quicksort.split(math.div(first, numPieces), piece);
        quicksort.storeSegment(low, pieces, first);
        quicksort.storeSegment(high, pieces,
                               math.add(first, math.div(span, 2)));
      });
    });
  });
}

Segment SortEmitter::readRow(Size row, Size slot) {
  Size offset = quicksort.getRowOffset(slot);
  return quicksort.getWhole(tasks.choose(
      rows.wantsFew(),
      [&]() -> TaskBuilder::Values {
        return {math.materialize(rows.readCandidates(row, offset))};
      },
      [&]() -> TaskBuilder::Values {
        rows.read(row, {0, rows.length}, offset);
        return {math.materialize(rows.length)};
      })[0]);
}

void SortEmitter::emitTask(Size task) {
  Size slot = math.div(task, numPieces);
  Span own = tasks.getShare(rows.numRows, numSlots, slot);
  Size ownEnd = math.mul(math.add(own.begin, own.length), rows.count);
  tasks.repeat(own.begin, own.length, 1, [&](Size row) {
    Segment segment = Segment::fromValues(tasks.choose(
        isSplit,
        [&] { return quicksort.loadSegment(pieces, task).getValues(math); },
        [&] { return readRow(row, slot).getValues(math); }));
    Size pieceEnd =
        math.add(math.mul(row, rows.count), math.min(segment.end, rows.count));
    Size limit = math.select(isSplit, pieceEnd, ownEnd);
    quicksort.sort(task, slot, segment, [&](Size offset, Span positions) {
      rows.write(row, positions, offset, limit);
    });
  });
}

void SortEmitter::run() {
  chooseTasks();
  quicksort.allocate(numSlots, numTasks);
  if (!isSplit.is(0)) {
    pieces = quicksort.allocateSegments(numTasks);
    readInParts();
    splitIntoPieces();
  }
  tasks.forEachTask(numTasks, [&](Size task) { emitTask(task); });
  if (!rows.losesBits())
    return;
  tasks.forEachTask(numSlots, [&](Size slot) {
    Size offset = quicksort.getRowOffset(slot);
    rows.restoreBits(tasks.getShare(rows.numRows, numSlots, slot), offset,
                     math.add(offset, quicksort.getPitch()));
  });
}

void tazza::emitSort(SortKernelOp kernel, CPUScheduleAttr schedule) {
  SortEmitter(kernel, schedule).run();
}
