//===- ExpandRagged.cpp - Plain loops for rows of any length --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/Buffers.h"
#include "Codegen/Common/Ragged.h"
#include "Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDRAGGEDPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static void expand(RaggedKernelOp kernel) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  SizeBuilder math(b);
  SmallVector<Value> bounds =
      math.materialize({0, getBufferShape(kernel.getEnds())[0], 1});
  auto rows =
      affine::AffineForOp::create(b, ValueRange(), b.getConstantAffineMap(0),
                                  bounds[1], b.getSymbolIdentityMap());
  b.setInsertionPointToStart(rows.getBody());
  RowRange range = loadRowRange(b, kernel, rows.getInductionVar());
  auto columns = scf::ForOp::create(b, bounds[0],
                                    math.materialize(range.length), bounds[2]);

  Operation *yield = kernel.getBody()->getTerminator();
  IRRewriter rewriter(b);
  rewriter.inlineBlockBefore(
      kernel.getBody(), &columns.getBody()->front(),
      {rows.getInductionVar(), columns.getInductionVar()});
  b.setInsertionPoint(yield);
  memref::StoreOp::create(
      b, yield->getOperand(0), kernel.getOutput(),
      math.materialize(math.add(range.begin, columns.getInductionVar())));
  yield->erase();
  kernel.erase();
}

namespace {
struct ExpandRaggedPass final
    : tazza::impl::ExpandRaggedPassBase<ExpandRaggedPass> {
  void runOnOperation() override {
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<RaggedKernelOp>()))
      if (isa<MemRefType>(kernel.getOutput().getType()))
        expand(kernel);
  }
};
} // namespace
