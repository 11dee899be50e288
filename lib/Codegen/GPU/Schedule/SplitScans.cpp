//===- SplitScans.cpp - Breaks up scans along several axes ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/Launch.h"
#include "Codegen/GPU/Emit/Sums.h"
#include "Codegen/GPU/Passes.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SPLITSCANSPASS
#include "Codegen/GPU/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Makes a scan sum terms of another type.
static void retype(ImplicitLocOpBuilder &b, PrefixSumOp sum, Value term) {
  Type type = sum.getType();
  sum.getTermMutable().assign(term);
  sum.getSum().setType(term.getType());
  b.setInsertionPointAfter(sum);
  Value result = simt::convert(b, sum, type);
  if (result != sum)
    sum.getSum().replaceAllUsesExcept(result, result.getDefiningOp());
}

/// Sums along the first of `axes` in a kernel of its own, into a temporary.
static void peelAxis(ScanKernelOp scan, ArrayRef<int64_t> axes) {
  ImplicitLocOpBuilder b(scan.getLoc(), scan);
  Type type = scan.getPrefixSum().getType();
  // The roundings of more axes than two would add up to more than is allowed.
  if (axes.size() > 2)
    type = simt::getTotalType(type);
  Value sums = allocateBuffer(b, getExtents(scan), type);
  AffineMap identity = b.getMultiDimIdentityMap(scan.getNumLoops());
  unsigned numInputs = scan.getInputs().size();
  SmallVector<AffineMap> maps = scan.getIndexingMapsArray();
  maps.insert(maps.begin() + numInputs, identity);

  auto first = cast<ScanKernelOp>(b.clone(*scan));
  first.setAxes(axes.front());
  first.getOutputsMutable().assign(sums);
  first.setIndexingMapsAttr(
      b.getAffineMapArrayAttr(ArrayRef(maps).take_front(numInputs + 1)));
  Block *body = first.getBody();
  body->eraseArguments(numInputs, scan.getOutputs().size());
  body->addArgument(type, b.getLoc());
  PrefixSumOp sum = first.getPrefixSum();
  b.setInsertionPoint(sum);
  retype(b, sum, simt::convert(b, sum.getTerm(), type));
  body->getTerminator()->setOperands(sum.getSum());

  scan.setAxes(axes.drop_front());
  scan.getInputsMutable().append(sums);
  scan.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  retype(b, scan.getPrefixSum(),
         scan.getBody()->insertArgument(numInputs, type, b.getLoc()));

  eraseDeadOps(*body);
  eraseDeadOps(*scan.getBody());
}

static void splitScan(ScanKernelOp scan) {
  Shape extents = getExtents(scan);
  SmallVector<unsigned> loops = getLongDims(extents);
  SmallVector<int64_t> all =
      llvm::filter_to_vector(scan.getAxes(), [&](int64_t axis) {
        return llvm::is_contained(loops, axis);
      });
  llvm::sort(all);
  bool scansWideRows = !all.empty() && all.back() == loops.back() &&
                       extents[all.back()].getConstant().value_or(INT64_MAX) >=
                           simt::kMinCoalesced;
  for (ArrayRef<int64_t> axes = all; axes.size() > (scansWideRows ? 2 : 1);
       axes = axes.drop_front())
    peelAxis(scan, axes);
}

static LogicalResult splitScans(KernelOp kernel) {
  for (Operation *nest : getBufferNests(kernel))
    if (auto scan = dyn_cast<ScanKernelOp>(nest))
      splitScan(scan);
  return success();
}

namespace {
struct SplitScansPass final : tazza::impl::SplitScansPassBase<SplitScansPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), splitScans)))
      signalPassFailure();
  }
};
} // namespace
