//===- TaskStack.cpp - Bounds what a task keeps on its stack --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/TaskStack.h"

#include "Codegen/CPU/LaneAccess.h"
#include "Codegen/CPU/TaskBuilder.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// Enough for four sums, or for one transposed input.
static constexpr int64_t kMaxStackBytes = 32 << 10;

static int64_t countPaddedBytes(memref::AllocaOp area) {
  MemRefType type = area.getType();
  int64_t elementBytes = DataLayout().getTypeSize(type.getElementType());
  return llvm::alignTo(type.getNumElements() * elementBytes, kCacheLineBytes);
}

void tazza::limitStack(scf::ForallOp tasks) {
  Block &body = *tasks.getBody();
  auto areas = llvm::to_vector(body.getOps<memref::AllocaOp>());
  int64_t bytes = llvm::sum_of(llvm::map_range(areas, countPaddedBytes));
  if (bytes <= kMaxStackBytes)
    return;

  TaskBuilder builder(tasks);
  ImplicitLocOpBuilder &b = builder.b;
  SizeBuilder &math = builder.math;
  Size numUnits = tasks.getUpperBound(b).front();
  Size numTasks = builder.countCostlyTasks(numUnits);
  // Scratch is allocated outside all loops, and so for any round of tasks.
  Operation *outermost = tasks->getParentOfType<KernelOp>()
                             .getRegion()
                             .front()
                             .findAncestorOpInBlock(*tasks);
  TaskBuilder outside(outermost);
  Size mostTasks =
      outermost == tasks ? numTasks : outside.countCostlyTasks(INT64_MAX);
  Value memory = allocateBuffer(outside.b, outside.math.mul(mostTasks, bytes),
                                b.getI8Type());
  builder.forEachTask(numTasks, [&](Size task) {
    Operation *fewer = b.getBlock()->getParentOp();
    fewer->setDiscardableAttrs(tasks->getDiscardableAttrDictionary());
    fewer->setAttr(kLongTasksAttr, b.getUnitAttr());
    Size offset = math.mul(task, bytes);
    for (memref::AllocaOp area : areas) {
      Value view = memref::ViewOp::create(
          b, area.getType(), memory, math.materialize(offset), ValueRange());
      offset = math.add(offset, countPaddedBytes(area));
      area.replaceAllUsesWith(view);
      area.erase();
    }
    Span share = builder.getShare(numUnits, numTasks, task);
    builder.repeat(share.begin, share.length, 1, [&](Size unit) {
      tasks.getInductionVar(0).replaceAllUsesWith(math.materialize(unit));
      b.getBlock()->getOperations().splice(
          b.getInsertionPoint(), body.getOperations(), body.begin(),
          tasks.getTerminator()->getIterator());
    });
  });
  tasks.erase();
}
