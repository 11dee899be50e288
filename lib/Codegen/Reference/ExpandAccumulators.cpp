//===- ExpandAccumulators.cpp - Accurate sums in plain loops --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// This shares no loops with the tuned pipeline, so that each can check the
// other.

#include "Codegen/Common/Floats.h"
#include "Codegen/Common/ScanCombiner.h"
#include "Codegen/Reference/Passes.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDACCUMULATORSPASS
#include "Codegen/Reference/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static void widenSum(linalg::GenericOp kernel, OpOperand &init) {
  BlockArgument total = kernel.getMatchingBlockArgument(&init);
  if (!total.getType().isF32())
    return;
  auto add = dyn_cast_if_present<arith::AddFOp>(getCombiner(kernel, init));
  Value narrow = init.get();
  linalg::FillOp fill = findFill(narrow);
  if (!add || !fill)
    return;

  ImplicitLocOpBuilder b(kernel.getLoc(), fill);
  Type f64 = b.getF64Type();
  Value wide = allocateBuffer(b, getBufferShape(narrow), f64);
  linalg::FillOp::create(b, convertFloats(b, fill.value(), f64), wide);
  fill.erase();
  init.set(wide);

  b.setInsertionPoint(add);
  total.setType(f64);
  add.getRhsMutable().assign(convertFloats(b, add.getRhs(), f64));
  add.getResult().setType(f64);

  // A copy converts its elements.
  b.setInsertionPointAfter(kernel);
  linalg::CopyOp::create(b, wide, narrow);
}

/// Combines each element with its predecessor along `axis`.
static void accumulateAlong(ImplicitLocOpBuilder &b, Value buffer, int64_t axis,
                            bool reverse, const ScanCombiner &combiner) {
  SizeBuilder math(b);
  Shape shape = getBufferShape(buffer), begins(shape.size(), 0);
  begins[axis] = 1;
  SmallVector<Value> ends = math.materialize(shape);

  auto getMap = [&](int64_t back) {
    SmallVector<AffineExpr> indices(
        b.getMultiDimIdentityMap(shape.size()).getResults());
    indices[axis] = indices[axis] - back;
    if (reverse)
      indices[axis] = b.getAffineSymbolExpr(0) - 1 - indices[axis];
    return AffineMap::get(shape.size(), 1, indices, b.getContext());
  };
  affine::buildAffineLoopNest(
      b, b.getLoc(), math.materialize(begins), ends,
      SmallVector<int64_t>(shape.size(), 1),
      [&](OpBuilder &inner, Location loc, ValueRange indices) {
        SmallVector<Value> operands(indices);
        operands.push_back(ends[axis]);
        auto load = [&](int64_t back) -> Value {
          return affine::AffineLoadOp::create(inner, loc, buffer, getMap(back),
                                              operands);
        };
        Value before = load(1);
        Value term = load(0);
        ImplicitLocOpBuilder here(loc, inner);
        Value sum = combiner.combine(here, before, term);
        affine::AffineStoreOp::create(inner, loc, sum, buffer, getMap(0),
                                      operands);
      });
}

/// Copies a scan into a parallel generic with `buffer` as one more output, and
/// returns the copy's `tazza.prefix_sum`.
static PrefixSumOp cloneAsGeneric(ImplicitLocOpBuilder &b, ScanKernelOp scan,
                                  Value buffer) {
  SmallVector<Value> outputs(scan.getOutputs());
  outputs.push_back(buffer);
  SmallVector<AffineMap> maps = scan.getIndexingMapsArray();
  maps.push_back(b.getMultiDimIdentityMap(scan.getNumLoops()));
  auto generic = linalg::GenericOp::create(
      b, scan.getInputs(), outputs, maps,
      SmallVector<utils::IteratorType>(scan.getNumLoops(),
                                       utils::IteratorType::parallel));
  b.cloneRegionBefore(scan.getRegion(), generic.getRegion(),
                      generic.getRegion().end());
  generic.getBody()->addArgument(getElementTypeOrSelf(buffer), b.getLoc());
  return *generic.getBody()->op_begin<PrefixSumOp>();
}

/// Stores the terms, sums them in place, then finishes the body from the sums.
static void expandScan(ScanKernelOp scan) {
  ImplicitLocOpBuilder b(scan.getLoc(), scan);
  Type type = scan.getPrefixSum().getType();
  ScanCombiner combiner(scan.getPrefixSum());
  Type wide = combiner.getTotalType();
  Value sums = allocateBuffer(b, getBufferShape(scan.getOutputs()[0]), wide);

  PrefixSumOp before = cloneAsGeneric(b, scan, sums);
  for (int64_t axis : scan.getAxes())
    accumulateAlong(b, sums, axis, scan.getReverse(), combiner);
  PrefixSumOp after = cloneAsGeneric(b, scan, sums);
  scan.erase();

  Block *body = before->getBlock();
  b.setInsertionPoint(before);
  SmallVector<Value> yields(
      body->getArguments().take_back(body->back().getNumOperands() + 1));
  yields.back() = convertFloats(b, before.getTerm(), wide);
  body->back().setOperands(yields);
  before.replaceAllUsesWith(before.getTerm());
  before.erase();

  body = after->getBlock();
  b.setInsertionPoint(after);
  Value sum = body->getArguments().back();
  body->back().insertOperands(body->back().getNumOperands(), sum);
  after.replaceAllUsesWith(convertFloats(b, sum, type));
  after.erase();
}

static LogicalResult expandAccumulators(KernelOp kernel) {
  for (auto nest : kernel.getOps<linalg::GenericOp>())
    for (OpOperand &init : nest.getDpsInitsMutable())
      widenSum(nest, init);
  for (auto scan : llvm::make_early_inc_range(kernel.getOps<ScanKernelOp>()))
    expandScan(scan);
  return success();
}

namespace {
struct ExpandAccumulatorsPass final
    : tazza::impl::ExpandAccumulatorsPassBase<ExpandAccumulatorsPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), expandAccumulators)))
      signalPassFailure();
  }
};
} // namespace
