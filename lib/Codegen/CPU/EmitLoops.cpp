//===- EmitLoops.cpp - Carries out each kernel's schedule -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emitters.h"
#include "Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EMITCPULOOPSPASS
#include "Passes.h.inc"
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

namespace {
struct EmitCPULoopsPass final
    : tazza::impl::EmitCPULoopsPassBase<EmitCPULoopsPass> {
  void runOnOperation() override {
    for (Operation *kernel : getBufferKernels(getOperation())) {
      auto schedule = kernel->getAttrOfType<CPUScheduleAttr>(kScheduleAttr);
      if (!schedule) {
        kernel->emitOpError("has no schedule");
        return signalPassFailure();
      }
      if (auto ragged = dyn_cast<RaggedKernelOp>(kernel))
        emitRagged(ragged, schedule);
      else if (auto scatter = dyn_cast<ScatterKernelOp>(kernel))
        emitScatter(scatter, schedule);
      else
        emit(cast<linalg::LinalgOp>(kernel), schedule);
      kernel->erase();
    }
    // Loops index the dense buffers, and have no use for windows onto them.
    getOperation().walk([](memref::SubViewOp window) {
      if (window.use_empty())
        window.erase();
    });
  }
};
} // namespace
