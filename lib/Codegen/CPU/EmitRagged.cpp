//===- EmitRagged.cpp - Loops for rows of any length ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emitters.h"
#include "Codegen/Common/Buffers.h"
#include "Codegen/Common/IndexedKernels.h"

using namespace mlir;
using namespace mlir::tazza;

void tazza::emitRagged(RaggedKernelOp kernel, CPUScheduleAttr schedule) {
  LoopBuilder loops(kernel);
  ImplicitLocOpBuilder &b = loops.b;
  SizeBuilder &math = loops.math;
  int64_t numLanes = schedule.getLanes();
  LaneBuilder lanes(b, numLanes);

  // Rows tend to be short, so every vector is masked and no tail is peeled.
  auto emitRow = [&](Size row) {
    RowRange range = loadRowRange(b, kernel, row);
    loops.repeat(0, range.length, numLanes, [&](Size column) {
      Lanes columns = lanes.count(column);
      Value mask =
          lanes.compare(arith::CmpIPredicate::slt, columns,
                        Lanes::uniform(math.materialize(range.length)));
      BlockVectorizer body(b, loops.buffers, numLanes, mask);
      body.bind(kernel.getBody()->getArgument(0),
                Lanes::uniform(math.materialize(row)));
      body.bind(kernel.getBody()->getArgument(1), columns);
      Value elements = body.emitBlock(kernel.getBody());
      lanes.store(elements, kernel.getOutput(),
                  lanes.count(math.add(range.begin, column)), {mask});
    });
  };

  Size numRows = getBufferShape(kernel.getEnds())[0];
  Size total = getBufferShape(kernel.getOutput())[0];
  Size meanLength = math.add(math.div(total, math.max(numRows, 1)), numLanes);
  Size rowsPerTask = math.ceilDiv(schedule.getTaskSize(), meanLength);
  loops.forEachTask(math.ceilDiv(numRows, rowsPerTask), [&](Size task) {
    Size first = math.mul(task, rowsPerTask);
    loops.repeat(first, math.min(rowsPerTask, math.sub(numRows, first)), 1,
                 emitRow);
  });
}
