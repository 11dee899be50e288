//===- EmitLaunches.cpp - Carries out each kernel's schedule --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/Emitters.h"
#include "Codegen/GPU/Passes.h"
#include "Dispatch/RowChains.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EMITGPULAUNCHESPASS
#include "Codegen/GPU/Passes.h.inc"
} // namespace mlir::tazza

namespace mlir::tazza::simt {

static GPUScheduleAttr getSchedule(Operation *kernel) {
  return kernel->getAttrOfType<GPUScheduleAttr>(kScheduleAttr);
}

/// The emitters rely on this much of a schedule that was written by hand.
static LogicalResult verifySchedule(Operation *kernel) {
  constexpr int64_t kMaxCopies = 64, kMaxThreads = 1024;
  GPUScheduleAttr schedule = getSchedule(kernel);
  if (!schedule)
    return kernel->emitOpError("has no schedule");
  auto isWithin = [](int64_t number, int64_t least, int64_t most) {
    return least <= number && number <= most;
  };
  if (!isWithin(schedule.getLanes(), 1, kMaxCopies) ||
      !isWithin(schedule.getUnroll(), 1, kMaxCopies) ||
      !isWithin(schedule.getThreads(), kWarpSize, kMaxThreads) ||
      !llvm::isPowerOf2_64(schedule.getThreads()))
    return kernel->emitOpError("needs from 1 to 64 lanes and chunks, and a "
                               "power of two from 32 to 1024 of threads");
  auto structured = dyn_cast<linalg::LinalgOp>(kernel);
  if (!structured)
    return success();

  auto toNumber = [](Attribute attribute) {
    auto number = dyn_cast<IntegerAttr>(attribute);
    return number ? number.getValue().trySExtValue().value_or(-1) : -1;
  };
  SmallVector<int64_t> dims;
  for (Attribute loop : schedule.getLoops()) {
    auto list = dyn_cast<ArrayAttr>(loop);
    if (list && !list.empty())
      llvm::append_range(dims, llvm::map_range(list, toNumber));
    else
      dims.push_back(-1);
  }
  llvm::sort(dims);
  if (!llvm::equal(dims, getLongDims(getExtents(structured))))
    return kernel->emitOpError(
        "needs loops that list each dimension once, unless its size is 1");

  ArrayAttr tile = schedule.getTile();
  int64_t numLoops = schedule.getLoops().size();
  if (!tile.empty() && (tile.size() != 2 || numLoops < 2 ||
                        !llvm::all_of(
                            tile,
                            [&](Attribute size) {
                              return isWithin(toNumber(size), 1, INT16_MAX);
                            })))
    return kernel->emitOpError(
        "needs a tile of two sizes, for its last two loops");
  if (!isWithin(schedule.getRowLoops(), 0, numLoops))
    return kernel->emitOpError("has fewer loops than 'row_loops' says");
  return success();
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
  if (!nest.tile.empty())
    return emitTiledMap(nest, host);
  emitMap(nest, host);
}

/// Where only the host can tell whether the rows are short enough, both ways
/// are compiled.
static void emitGroup(ArrayRef<Operation *> kernels) {
  SmallVector<Nest> nests = llvm::map_to_vector(kernels, getNest);
  Host first(kernels.front());
  Size length = first.evaluate(getVolume(nests.front().getColumns()));
  Host last(kernels.back(), first.lessEqual(length, kMaxCachedRow));
  emitRowGroup(nests, last);
  if (Size isLong = first.less(kMaxCachedRow, length); !isLong.is(0))
    for (Operation *kernel : kernels)
      emitAlone(kernel, isLong);
}

static LogicalResult emitLaunches(KernelOp kernel) {
  SmallVector<Operation *> nests = getBufferNests(kernel);
  for (Operation *nest : nests)
    if (failed(verifySchedule(nest)))
      return failure();
  for (ArrayRef<Operation *> rest = nests; !rest.empty();) {
    int64_t group = getSchedule(rest.front()).getRowGroup();
    ArrayRef<Operation *> members = rest.take_while([&](Operation *nest) {
      return group && getSchedule(nest).getRowGroup() == group;
    });
    if (members.empty())
      emitAlone(rest.front(), 1);
    else
      emitGroup(members);
    rest = rest.drop_front(std::max<size_t>(members.size(), 1));
  }

  // Every result has been written, even of no terms, so the fills can go, and
  // with them the temporaries that stayed in registers.
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*kernel.getBody())))
    if (isBufferNest(&op) || isa<linalg::FillOp>(op) || isOpTriviallyDead(&op))
      op.erase();
  return success();
}

namespace {
struct EmitGPULaunchesPass final
    : impl::EmitGPULaunchesPassBase<EmitGPULaunchesPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), emitLaunches)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::tazza::simt
