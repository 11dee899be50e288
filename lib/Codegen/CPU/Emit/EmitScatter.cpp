//===- EmitScatter.cpp - Loops for stores at given positions --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/Emitters.h"
#include "Codegen/Common/IndexedKernels.h"
#include "Dispatch/Buffers.h"

using namespace mlir;
using namespace mlir::tazza;

/// The least that a task spans of each row, to stream well.
static constexpr int64_t kMinColumns = 64;

static Value addTerms(ImplicitLocOpBuilder &b, Value sums, Value terms) {
  if (isa<FloatType>(getElementTypeOrSelf(sums)))
    return arith::AddFOp::create(b, sums, terms);
  return arith::AddIOp::create(b, sums, terms);
}

// A task owns some planes, or some columns of one, and takes their elements in
// order. No two tasks meet, so the result is repeatable without atomics.
void tazza::emitScatter(ScatterKernelOp kernel, CPUScheduleAttr schedule) {
  LoopBuilder loops(kernel);
  ImplicitLocOpBuilder &b = loops.b;
  SizeBuilder &math = loops.math;
  int64_t numLanes = schedule.getLanes();
  LaneBuilder lanes(b, numLanes);
  loops.flatten(kernel.getOutput(), /*isInput=*/false);
  Value output = loops.buffers.at(kernel.getOutput()).memory;
  Shape shape = getBufferShape(kernel.getOutput());
  Size numTerms = getBufferShape(kernel.getIndices())[0];

  Size numCleared = kernel.getAssign() ? Size(0) : shape[1];
  Size work = math.max(math.add(numTerms, numCleared), 1);
  Size budget = math.div(schedule.getTaskSize(), work);
  Size width =
      math.mul(math.ceilDiv(math.max(budget, kMinColumns), numLanes), numLanes);
  Size depth = math.max(math.div(budget, math.max(shape[2], 1)), 1);
  Shape numTiles{math.ceilDiv(shape[0], depth), math.ceilDiv(shape[2], width)};

  Size numTasks = math.mul(math.product(numTiles), math.min(shape[1], 1));
  loops.forEachTask(numTasks, [&](Size task) {
    Shape tile = math.delinearize(task, numTiles);
    Size first = math.mul(tile[0], depth), begin = math.mul(tile[1], width);
    Size end = math.min(math.add(begin, width), shape[2]);
    using Visit = function_ref<void(const Lanes &, const Lanes &, Value)>;
    auto forEachVector = [&](Size plane, Size row, Visit visit) {
      loops.repeat(begin, math.sub(end, begin), numLanes, [&](Size column) {
        Lanes columns = lanes.count(column);
        Value mask;
        if (!SizeBuilder().rem(shape[2], numLanes).is(0))
          mask = lanes
                     .compare(arith::CmpIPredicate::slt, columns,
                              Lanes::uniform(math.materialize(end)))
                     .vector;
        visit(columns, lanes.count(math.linearize({plane, row, column}, shape)),
              mask);
      });
    };

    loops.repeat(
        first, math.min(depth, math.sub(shape[0], first)), 1, [&](Size plane) {
          loops.repeat(0, numCleared, 1, [&](Size row) {
            forEachVector(plane, row,
                          [&](const Lanes &, const Lanes &offset, Value mask) {
                            lanes.store(lanes.zeros(getDType(output)), output,
                                        offset, {mask});
                          });
          });
          loops.repeat(0, numTerms, 1, [&](Size term) {
            forEachVector(
                plane, loadTargetRow(b, kernel, term),
                [&](const Lanes &columns, const Lanes &offset, Value mask) {
                  BlockVectorizer body(b, loops.buffers, numLanes, {mask});
                  Block *block = kernel.getBody();
                  body.bind(block->getArgument(0),
                            Lanes::uniform(math.materialize(plane)));
                  body.bind(block->getArgument(1),
                            Lanes::uniform(math.materialize(term)));
                  body.bind(block->getArgument(2), columns);
                  Value elements = body.emitBlock(block);
                  if (!kernel.getAssign())
                    elements = addTerms(
                        b, lanes.toVector(lanes.load(output, offset, {mask})),
                        elements);
                  lanes.store(elements, output, offset, {mask});
                });
          });
        });
  });
}
