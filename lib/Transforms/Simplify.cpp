//===- Simplify.cpp - Folds primitives and merges equal ones --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/ExpandOverlaps.h"
#include "Transforms/Passes.h"
#include "Transforms/StorageOrder.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SIMPLIFYPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
struct SimplifyPass final : tazza::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(kSignatureAttr))
      return;
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (isa<TazzaDialect>(name.getDialect()))
        name.getCanonicalizationPatterns(patterns, context);

    tensor::CastOp::getCanonicalizationPatterns(patterns, context);

    // Merging comes first, since patterns ask whether a value has one use.
    IRRewriter rewriter(context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal().setRegionSimplificationLevel(
        GreedySimplifyRegionLevel::Disabled);
    FrozenRewritePatternSet frozen(std::move(patterns));
    auto fold = [&] { return applyPatternsGreedily(function, frozen, config); };
    if (failed(fold()) || (expandOverlaps(function) && failed(fold())) ||
        (adoptStorageOrder(function) && failed(fold()))) {
      function.emitOpError("did not stop simplifying");
      return signalPassFailure();
    }
    eliminateCommonSubExpressions(rewriter, dominance, function);
  }
};
} // namespace
