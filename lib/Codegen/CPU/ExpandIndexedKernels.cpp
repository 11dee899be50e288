//===- ExpandIndexedKernels.cpp - Plain loops for indexed stores ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/Buffers.h"
#include "Codegen/Common/IndexedKernels.h"
#include "Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDINDEXEDKERNELSPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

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
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  Value output = kernel.getOutput();
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(getDType(output)));
  linalg::FillOp::create(b, zero, output);

  Shape shape = getBufferShape(output);
  Value plane = enterLoop(b, shape[0]);
  Value term = enterLoop(b, getBufferShape(kernel.getIndices())[0]);
  Value row = SizeBuilder(b).materialize(loadTargetRow(b, kernel, term));
  Value column = enterLoop(b, shape[2]);
  Value element = inlineBody(b, kernel.getBody(), {plane, term, column});
  SmallVector<Value> position{plane, row, column};
  Value sum = arith::AddFOp::create(
      b, memref::LoadOp::create(b, output, position), element);
  memref::StoreOp::create(b, sum, output, position);
}

template <typename OpTy>
static void expandAll(func::FuncOp function) {
  for (auto kernel : llvm::make_early_inc_range(function.getOps<OpTy>())) {
    if (!isa<MemRefType>(kernel.getOutput().getType()))
      continue;
    expand(kernel);
    kernel.erase();
  }
}

namespace {
struct ExpandIndexedKernelsPass final
    : tazza::impl::ExpandIndexedKernelsPassBase<ExpandIndexedKernelsPass> {
  void runOnOperation() override {
    expandAll<RaggedKernelOp>(getOperation());
    expandAll<ScatterKernelOp>(getOperation());
  }
};
} // namespace
