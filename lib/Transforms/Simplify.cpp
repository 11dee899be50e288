//===- Simplify.cpp - Folds primitives and merges equal ones --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Simplify.h"

#include "Transforms/ExpandOverlaps.h"
#include "Transforms/ExpandUpdates.h"
#include "Transforms/Passes.h"
#include "Transforms/SimplifyControlFlow.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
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

static LogicalResult foldTransposedFactors(ContractOp op,
                                           PatternRewriter &rewriter) {
  auto lhs = op.getLhs().getDefiningOp<TransposeOp>();
  auto rhs = op.getRhs().getDefiningOp<TransposeOp>();
  if (!lhs && !rhs)
    return rewriter.notifyMatchFailure(op, "has no transposed factor");
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  rewriter.modifyOpInPlace(op, [&] {
    if (lhs) {
      auto order = invertPermutationVector(lhs.getPermutation());
      op.getLhsMutable().assign(lhs.getInput());
      op.setLhsLabels(applyPermutation(op.getLhsLabels(), order));
      if (Value mask = op.getMask())
        op.getMaskMutable().assign(Composer(builder).transpose(mask, order));
    }
    if (rhs) {
      auto order = invertPermutationVector(rhs.getPermutation());
      op.getRhsMutable().assign(rhs.getInput());
      op.setRhsLabels(applyPermutation(op.getRhsLabels(), order));
    }
  });
  return success();
}

static LogicalResult foldTransposedProduct(TransposeOp op,
                                           PatternRewriter &rewriter) {
  auto product = op.getInput().getDefiningOp<ContractOp>();
  if (!product || !product->hasOneUse())
    return rewriter.notifyMatchFailure(op, "has no product of its own");
  rewriter.modifyOpInPlace(product, [&] {
    permuteResultLabels(product, op.getPermutation());
    product.getResult().setType(op.getType());
  });
  rewriter.replaceOp(op, product);
  return success();
}

void tazza::permuteResultLabels(ContractOp op, ArrayRef<int64_t> order) {
  SmallVector<int64_t> positions = invertPermutationVector(order);
  auto renumber = [&](ArrayRef<int64_t> labels) {
    return llvm::map_to_vector(labels, [&](int64_t label) {
      return label < std::ssize(order) ? positions[label] : label;
    });
  };
  op.setLhsLabels(renumber(op.getLhsLabels()));
  op.setRhsLabels(renumber(op.getRhsLabels()));
}

LogicalResult tazza::simplify(func::FuncOp function) {
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (isa<TazzaDialect>(name.getDialect()))
      name.getCanonicalizationPatterns(patterns, context);

  tensor::CastOp::getCanonicalizationPatterns(patterns, context);
  patterns.add(foldTransposedFactors);
  patterns.add(foldTransposedProduct);
  populateUpdatePatterns(patterns);

  // Merging comes first, since patterns ask whether a value has one use.
  IRRewriter rewriter(context);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setRegionSimplificationLevel(
      GreedySimplifyRegionLevel::Disabled);
  FrozenRewritePatternSet frozen(std::move(patterns));
  auto fold = [&] { return applyPatternsGreedily(function, frozen, config); };
  LogicalResult folded = fold();
  while (succeeded(folded) &&
         (simplifyControlFlow(function.front()) || expandOverlaps(function) ||
          deferUpdates(function) || expandUpdates(function)))
    folded = fold();
  if (failed(folded))
    return function.emitOpError("did not stop simplifying");
  eliminateCommonSubExpressions(rewriter, dominance, function);
  return success();
}

namespace {
struct SimplifyPass final : tazza::impl::SimplifyPassBase<SimplifyPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isExternal() && !function->hasAttr(kSignatureAttr) &&
        failed(simplify(function)))
      signalPassFailure();
  }
};
} // namespace
