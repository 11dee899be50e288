//===- LoopBuilder.cpp - Builds a kernel's tasks and loops ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/LoopBuilder.h"

#include "Codegen/Common/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace mlir::tazza;

LoopBuilder::LoopBuilder(Operation *kernel)
    : ControlFlowBuilder({kernel->getLoc(), kernel}) {
  kernel->walk([&](memref::LoadOp load) {
    flatten(load.getMemRef(), /*isInput=*/true);
  });
}

void LoopBuilder::flatten(Value buffer, bool isInput) {
  Value &flat = buffers[buffer];
  if (!flat)
    flat = viewBuffer(b, buffer, math.product(getBufferShape(buffer)));
  if (isInput)
    inputs.insert(flat);
}

void LoopBuilder::forEachTask(Size count, function_ref<void(Size)> body) {
  OpFoldResult bound = count.getValue() ? OpFoldResult(count.getValue())
                                        : b.getIndexAttr(count.getStatic());
  auto forall = scf::ForallOp::create(b, bound, /*outputs=*/ValueRange(),
                                      /*mapping=*/std::nullopt);
  tasks.push_back(forall);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(forall.getBody());
  body(count.is(1) ? Size(0) : Size(forall.getInductionVar(0)));
}

void LoopBuilder::hoistInvariants() {
  auto isInvariantLoad = [&](Operation *op) {
    return isa<memref::LoadOp, vector::LoadOp, vector::MaskedLoadOp,
               vector::GatherOp>(op) &&
           inputs.contains(op->getOperand(0));
  };
  for (Operation *task : tasks)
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
