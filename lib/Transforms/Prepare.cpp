//===- Prepare.cpp - Refuses other input, and inlines calls ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Prepare.h"

#include "Transforms/InputRules.h"
#include "Transforms/NamedSizes.h"
#include "Transforms/Passes.h"
#include "Transforms/SplitJoins.h"
#include "Transforms/UserNests.h"
#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Regions.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_PREPAREPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static int64_t getRegionDepth(Operation *op) {
  int64_t depth = 0;
  while ((op = op->getParentOp())->hasTrait<HasSubprograms>())
    ++depth;
  return depth;
}

/// Replaces calls by their callees' bodies until none is left. Upstream's
/// inliner would canonicalize ahead of the checks, and keep recursive calls.
static LogicalResult inlineCalls(func::FuncOp function, SymbolTable &symbols) {
  struct Call {
    func::CallOp op;
    int64_t depth;
  };
  SmallVector<Call> pending;
  auto findCalls = [&](Operation *root, int64_t depth) {
    root->walk([&](func::CallOp call) { pending.push_back({call, depth}); });
  };
  findCalls(function, 0);

  int64_t numOps = countOps(function.getBody()) + 1;
  while (!pending.empty()) {
    auto [call, depth] = pending.pop_back_val();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callee == function || depth == kMaxNesting)
      return emitInputError(call, "is recursive, or nested too deeply: @" +
                                      call.getCallee());
    numOps += countOps(callee.getBody()) + 1;
    if (numOps > kMaxOpsPerFunction)
      return emitInputError(call, "takes @" + function.getName() + " past " +
                                      Twine(kMaxOpsPerFunction) + " ops");

    if (failed(verifyRegionDepth(callee, getRegionDepth(call))))
      return failure();

    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      findCalls(builder.clone(op, mapping), depth + 1);
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), callee.front().back().getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  }
  return success();
}

static LogicalResult adoptConstants(func::FuncOp function) {
  SmallVector<arith::ConstantOp> constants;
  walkPrograms(function.front(), [&](Block &block) {
    llvm::append_range(constants, block.getOps<arith::ConstantOp>());
  });
  IRRewriter rewriter(function.getContext());
  for (arith::ConstantOp constant : constants) {
    if (!isa<TensorType>(constant.getType()))
      continue;
    auto value = cast<ElementsAttr>(constant.getValue());
    if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value))
      return emitInputError(constant, "needs a dense value");
    rewriter.setInsertionPoint(constant);
    rewriter.replaceOpWithNewOp<ConstantOp>(constant, value);
  }
  return success();
}

LogicalResult tazza::prepare(ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  if (llvm::any_of(functions, [](func::FuncOp function) {
        return function->hasAttr(kSignatureAttr);
      }))
    return success();
  if (failed(verifyInput(module)))
    return failure();
  for (func::FuncOp function : functions)
    if (function.isExternal())
      return emitInputError(function, "needs --tazza-autodiff to define it");
  // LLVM would act on some of these, and abort on those that it cannot read.
  module->setDiscardableAttrs(ArrayRef<NamedAttribute>());

  // A callee takes its checks along to its callers.
  llvm::for_each(functions, checkNamedSizes);
  SymbolTable symbols(module);
  for (func::FuncOp function : functions)
    if (function.isPublic() &&
        (failed(inlineCalls(function, symbols)) ||
         failed(adoptConstants(function)) || failed(adoptUserNests(function))))
      return failure();
  for (func::FuncOp function : functions)
    if (!function.isPublic())
      function.erase();
  splitWideJoins(module);
  return success();
}

namespace {
struct PreparePass final : tazza::impl::PreparePassBase<PreparePass> {
  void runOnOperation() override {
    if (failed(prepare(getOperation())))
      signalPassFailure();
  }
};
} // namespace
