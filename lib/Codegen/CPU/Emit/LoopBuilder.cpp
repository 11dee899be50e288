//===- LoopBuilder.cpp - Builds a kernel's tasks and loops ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/LoopBuilder.h"

#include "Dispatch/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace mlir::tazza;

LoopBuilder::LoopBuilder(Operation *kernel)
    : TaskBuilder(kernel), replaced(kernel),
      first(arith::ConstantIndexOp::create(b, 0)) {
  kernel->walk([&](memref::LoadOp load) {
    flatten(load.getMemRef(), /*isInput=*/true);
  });
  kernel->walk([&](memref::PrefetchOp prefetch) {
    flatten(prefetch.getMemref(), /*isInput=*/false);
  });
}

void LoopBuilder::flatten(Value buffer, bool isInput) {
  auto [entry, isNew] = buffers.try_emplace(buffer);
  FlatBuffer &flat = entry->second;
  if (isNew) {
    Value dense = getDenseBuffer(buffer);
    flat.denseShape = getBufferShape(dense);
    flat.offset = math.linearize(getWindowOrigin(buffer), flat.denseShape);
    // Made outside the task, the view hands it fewer sizes and strides.
    OpBuilder::InsertionGuard guard(b);
    if (isInTask())
      b.setInsertionPoint(replaced->getParentOfType<scf::ForallOp>());
    flat.memory = viewBuffer(b, dense, math.product(flat.denseShape));
  }
  if (isInput)
    inputs.insert(flat.memory);
}

void LoopBuilder::hoistInvariants() {
  auto isInvariantLoad = [&](Operation *op) {
    return isa<memref::LoadOp, vector::LoadOp, vector::MaskedLoadOp,
               vector::GatherOp>(op) &&
           inputs.contains(op->getOperand(0));
  };
  for (Operation *task = replaced->getPrevNode(); task != first;
       task = task->getPrevNode())
    task->walk([&](scf::ForOp loop) {
      moveLoopInvariantCode(
          &loop.getRegion(),
          [&](Value value, Region *) {
            return loop.isDefinedOutsideOfLoop(value);
          },
          [&](Operation *op, Region *) {
            return op->getNumRegions() == 0 &&
                   (isMemoryEffectFree(op) || isInvariantLoad(op));
          },
          [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
    });
}
