//===- ExpandIndexedKernels.cpp - Plain loops for indexed stores ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/IndexedKernels.h"
#include "Codegen/Reference/Passes.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDINDEXEDKERNELSPASS
#include "Codegen/Reference/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Outer loops would otherwise run, however long, around an empty inner one.
static void skipIfEmpty(Operation *loops, ValueRange buffers) {
  ImplicitLocOpBuilder b(loops->getLoc(), loops);
  SizeBuilder math(b);
  Size hasElements = 1;
  for (Value buffer : buffers) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (type && type.getRank() > 1)
      for (int64_t axis : llvm::seq(type.getRank()))
        hasElements = math.both(
            hasElements,
            math.less(0, b.createOrFold<memref::DimOp>(buffer, axis)));
  }
  if (hasElements.is(1))
    return;
  auto guard = scf::IfOp::create(b, math.materializeCondition(hasElements));
  loops->moveBefore(guard.thenYield());
}

static void skipEmptyLoops(KernelOp function) {
  for (Operation &op : llvm::make_early_inc_range(function.getOps())) {
    if (isa<linalg::LinalgOp>(op))
      skipIfEmpty(&op, op.getOperands());
    if (!isa<affine::AffineForOp>(op))
      continue;
    SmallVector<Value> written;
    op.walk([&](affine::AffineStoreOp store) {
      written.push_back(store.getMemRef());
    });
    skipIfEmpty(&op, written);
  }
}

/// Builds a loop from 0, and leaves the builder inside it.
static Value enterLoop(ImplicitLocOpBuilder &b, Size count) {
  SmallVector<Value> bounds = SizeBuilder(b).materialize({0, count, 1});
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2]);
  b.setInsertionPointToStart(loop.getBody());
  return loop.getInductionVar();
}

/// Moves a kernel's body to the builder, and returns its element.
static Value inlineBody(ImplicitLocOpBuilder &b, Block *body,
                        ValueRange indices) {
  Operation *yield = body->getTerminator();
  IRRewriter(b).inlineBlockBefore(body, b.getInsertionBlock(),
                                  b.getInsertionPoint(), indices);
  Value element = yield->getOperand(0);
  yield->erase();
  return element;
}

static void expand(RaggedKernelOp kernel) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  SizeBuilder math(b);
  Value row = enterLoop(b, getBufferShape(kernel.getEnds())[0]);
  RowRange range = loadRowRange(b, kernel, row);
  Value column = enterLoop(b, range.length);
  Value element = inlineBody(b, kernel.getBody(), {row, column});
  memref::StoreOp::create(b, element, kernel.getOutput(),
                          math.materialize(math.add(range.begin, column)));
}

static void expand(ScatterKernelOp kernel) {
  Value output = kernel.getOutput();
  skipIfEmpty(kernel, output);
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  if (!kernel.getAssign()) {
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(getDType(output)));
    linalg::FillOp::create(b, zero, output);
  }

  Shape shape = getBufferShape(output);
  Value plane = enterLoop(b, shape[0]);
  Value term = enterLoop(b, getBufferShape(kernel.getIndices())[0]);
  Value row = SizeBuilder(b).materialize(loadTargetRow(b, kernel, term));
  Value column = enterLoop(b, shape[2]);
  SmallVector<Value> arguments{plane, term, column};
  SmallVector<Value> position{plane, row, column};
  if (getOldElement(kernel))
    arguments.push_back(memref::LoadOp::create(b, output, position));
  Value element = inlineBody(b, kernel.getBody(), arguments);
  if (!kernel.getAssign())
    element = ArithBuilder(b, b.getLoc())
                  .add(memref::LoadOp::create(b, output, position), element);
  memref::StoreOp::create(b, element, output, position);
}

template <typename OpTy>
static void expandAll(KernelOp function) {
  for (auto kernel : llvm::make_early_inc_range(function.getOps<OpTy>())) {
    if (!isa<MemRefType>(kernel.getOutput().getType()))
      continue;
    expand(kernel);
    kernel.erase();
  }
}

/// Gives a window its offset and strides outright, as LLVM's lowering needs.
static void expandWindow(memref::SubViewOp window) {
  ImplicitLocOpBuilder b(window.getLoc(), window);
  SizeBuilder math(b);
  Shape whole = getBufferShape(window.getSource()), strides;
  for (auto [axis, step] : llvm::enumerate(window.getStaticStrides()))
    strides.push_back(
        math.mul(math.product(ArrayRef(whole).drop_front(axis + 1)), step));
  Shape sizes = getBufferShape(window),
        offset{math.linearize(getWindowOrigin(window), whole)};
  auto type = MemRefType::get(getStaticSizes(sizes), getDType(window),
                              StridedLayoutAttr::get(b.getContext(),
                                                     offset[0].getStatic(),
                                                     getStaticSizes(strides)));
  window.replaceAllUsesWith(memref::ReinterpretCastOp::create(
                                b, type, window.getSource(),
                                getDynamicSizes(offset), getDynamicSizes(sizes),
                                getDynamicSizes(strides),
                                getStaticSizes(offset), getStaticSizes(sizes),
                                getStaticSizes(strides))
                                .getResult());
  window.erase();
}

static LogicalResult expandIndexedNests(KernelOp kernel) {
  skipEmptyLoops(kernel);
  expandAll<RaggedKernelOp>(kernel);
  expandAll<ScatterKernelOp>(kernel);
  kernel.walk(expandWindow);
  return success();
}

namespace {
struct ExpandIndexedKernelsPass final
    : tazza::impl::ExpandIndexedKernelsPassBase<ExpandIndexedKernelsPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), expandIndexedNests)))
      signalPassFailure();
  }
};
} // namespace
