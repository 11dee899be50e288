//===- EmitLaunches.cpp - Carries out each kernel's schedule --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emitters.h"
#include "Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EMITGPULAUNCHESPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

namespace mlir::tazza::simt {

static void emitStructured(const Nest &nest) {
  linalg::LinalgOp kernel = nest.kernel;
  size_t numSerial = nest.select(/*isParallel=*/false).size();
  if (!isa<ScanKernelOp>(kernel) && countReductions(kernel) > 0)
    emitReduction(nest);
  else if (!isa<ScanKernelOp>(kernel))
    nest.tile.empty() ? emitMap(nest) : emitTiledMap(nest);
  else if (numSerial == 0 || (numSerial == 1 && !nest.loops.back().isParallel))
    emitRowScan(nest);
  else
    emitColumnScan(nest);
}

namespace {
struct EmitGPULaunchesPass final
    : impl::EmitGPULaunchesPassBase<EmitGPULaunchesPass> {
  void runOnOperation() override {
    for (Operation *kernel : getBufferKernels(getOperation())) {
      auto schedule = kernel->getAttrOfType<GPUScheduleAttr>(kScheduleAttr);
      if (!schedule) {
        kernel->emitOpError("has no schedule");
        return signalPassFailure();
      }
      if (auto ragged = dyn_cast<RaggedKernelOp>(kernel))
        emitRagged(ragged, schedule);
      else if (auto scatter = dyn_cast<ScatterKernelOp>(kernel))
        emitScatter(scatter, schedule);
      else
        emitStructured(Nest(cast<linalg::LinalgOp>(kernel), schedule));
      kernel->erase();
    }
  }
};
} // namespace

} // namespace mlir::tazza::simt
