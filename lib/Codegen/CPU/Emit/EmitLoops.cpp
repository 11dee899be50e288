//===- EmitLoops.cpp - Carries out each kernel's schedule -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/Emitters.h"
#include "Codegen/CPU/Emit/TaskStack.h"
#include "Codegen/CPU/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EMITCPULOOPSPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static void emit(linalg::LinalgOp kernel, CPUScheduleAttr schedule) {
  LoopNest nest(kernel, schedule);
  if (isa<ScanKernelOp>(kernel))
    emitScan(nest);
  else if (countReductions(kernel) > 0)
    emitReduction(nest);
  else if (schedule.getTransposed())
    emitTransposingMap(nest);
  else
    emitMap(nest);
  nest.hoistInvariants();
}

/// Only a map's tasks have a fixed size. A reduction makes several dozen or
/// more of any large input, and a scan may make just one.
static bool mayMakeLongTasks(Operation *kernel) {
  // The slowest ops take a third of a second for this many elements.
  constexpr int64_t kMaxBriefWork = 1 << 24;
  constexpr int64_t kLeastReductionTasks = 32, kMostMapPoints = 1 << 15;
  auto nest = dyn_cast<linalg::LinalgOp>(kernel);
  if (!nest)
    return true;
  int64_t points = 1, numOps = 0;
  for (int64_t extent : nest.getStaticLoopRanges())
    if (ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(points, extent, points))
      points = INT64_MAX;
  if (!isa<ScanKernelOp>(kernel))
    points = countReductions(nest) > 0 ? points / kLeastReductionTasks
                                       : std::min(points, kMostMapPoints);
  kernel->walk([&](Operation *) { ++numOps; });
  return points > kMaxBriefWork / numOps;
}

static void markLong(Operation *tasks) {
  tasks->setAttr(kLongTasksAttr, UnitAttr::get(tasks->getContext()));
}

static LogicalResult emitLoops(KernelOp kernel) {
  // The loops so far are over tiles, of which a task takes any number.
  llvm::for_each(kernel.getOps<scf::ForallOp>(), markLong);
  for (Operation *nest : getBufferNests(kernel)) {
    auto schedule = nest->getAttrOfType<CPUScheduleAttr>(kScheduleAttr);
    if (!schedule)
      return nest->emitOpError("has no schedule");
    bool hasLongTasks = mayMakeLongTasks(nest);
    // Emitters build just ahead of the nest, and may erase what lay there.
    OpBuilder b(nest);
    Operation *start = arith::ConstantIndexOp::create(b, nest->getLoc(), 0);
    if (auto ragged = dyn_cast<RaggedKernelOp>(nest))
      emitRagged(ragged, schedule);
    else if (auto scatter = dyn_cast<ScatterKernelOp>(nest))
      emitScatter(scatter, schedule);
    else
      emit(cast<linalg::LinalgOp>(nest), schedule);
    for (Operation *op = start; op != nest; op = op->getNextNode())
      if (hasLongTasks && isa<scf::ForallOp>(op))
        markLong(op);
    start->erase();
    nest->erase();
  }
  llvm::for_each(llvm::to_vector(kernel.getOps<scf::ForallOp>()), limitStack);
  // Loops index the dense buffers, and have no use for windows onto them.
  kernel.walk([](memref::SubViewOp window) {
    if (window.use_empty())
      window.erase();
  });
  return success();
}

namespace {
struct EmitCPULoopsPass final
    : tazza::impl::EmitCPULoopsPassBase<EmitCPULoopsPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), emitLoops)))
      signalPassFailure();
  }
};
} // namespace
