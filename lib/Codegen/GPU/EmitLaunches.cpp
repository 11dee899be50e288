//===- EmitLaunches.cpp - Carries out each kernel's schedule --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emitters.h"
#include "Codegen/GPU/RowGroups.h"
#include "Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EMITGPULAUNCHESPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

namespace mlir::tazza::simt {

static GPUScheduleAttr getSchedule(Operation *kernel) {
  return kernel->getAttrOfType<GPUScheduleAttr>(kScheduleAttr);
}

static Nest getNest(Operation *kernel) {
  return Nest(cast<linalg::LinalgOp>(kernel), getSchedule(kernel));
}

static void emitAlone(Operation *kernel, Size isWanted) {
  Host host(kernel, isWanted);
  if (auto ragged = dyn_cast<RaggedKernelOp>(kernel))
    return emitRagged(ragged, getSchedule(kernel), host);
  if (auto scatter = dyn_cast<ScatterKernelOp>(kernel))
    return emitScatter(scatter, getSchedule(kernel), host);

  Nest nest = getNest(kernel);
  if (isa<ScanKernelOp>(kernel)) {
    bool scansOuterLoop =
        llvm::any_of(ArrayRef(nest.loops).drop_back(!nest.loops.empty()),
                     [](const Loop &loop) { return !loop.isParallel; });
    return scansOuterLoop ? emitColumnScan(nest, host)
                          : emitRowScan(nest, host);
  }
  if (countReductions(nest.kernel) > 0)
    return emitReduction(nest, host);
  nest.tile.empty() ? emitMap(nest, host) : emitTiledMap(nest, host);
}

/// Where only the host can tell whether the rows are short enough, both ways
/// are compiled.
static void emitGroup(ArrayRef<Operation *> kernels) {
  SmallVector<Nest> nests = llvm::map_to_vector(kernels, getNest);
  Host first(kernels.front());
  Size length = first.evaluate(getVolume(nests.front().getColumns()));
  Host last(kernels.back(), first.lessEqual(length, kMaxGroupedRow));
  emitRowGroup(nests, last);
  if (Size isLong = first.less(kMaxGroupedRow, length); !isLong.is(0))
    for (Operation *kernel : kernels)
      emitAlone(kernel, isLong);
}

namespace {
struct EmitGPULaunchesPass final
    : impl::EmitGPULaunchesPassBase<EmitGPULaunchesPass> {
  void runOnOperation() override {
    SmallVector<Operation *> kernels = getBufferKernels(getOperation());
    if (getOperation().isExternal())
      return;
    for (Operation *kernel : kernels) {
      if (!getSchedule(kernel)) {
        kernel->emitOpError("has no schedule");
        return signalPassFailure();
      }
    }
    for (ArrayRef<Operation *> rest = kernels; !rest.empty();) {
      Attribute group = rest.front()->getAttr(kRowGroupAttr);
      ArrayRef<Operation *> members = rest.take_while([&](Operation *kernel) {
        return group && kernel->getAttr(kRowGroupAttr) == group;
      });
      members.empty() ? emitAlone(rest.front(), 1) : emitGroup(members);
      rest = rest.drop_front(std::max<size_t>(members.size(), 1));
    }

    // Every result has been written, even of no terms, so the fills can go, and
    // with them the temporaries that stayed in registers.
    for (Operation &op :
         llvm::make_early_inc_range(llvm::reverse(getOperation().front())))
      if (isBufferKernel(&op) || isa<linalg::FillOp>(op) ||
          isOpTriviallyDead(&op))
        op.erase();
  }
};
} // namespace

} // namespace mlir::tazza::simt
