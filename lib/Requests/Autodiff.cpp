//===- Autodiff.cpp - The pass that derives gradients ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Passes.h"
#include "Requests/Requests.h"
#include "Transforms/InputRules.h"
#include "Transforms/Prepare.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_AUTODIFFPASS
#include "Requests/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool hasRequests(func::FuncOp function) {
  WalkResult found = function.walk([](Operation *op) {
    return isRequestOrHint(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
  });
  return found.wasInterrupted() || !getDerivativeKind(function).empty();
}

static LogicalResult differentiate(ModuleOp module) {
  if (llvm::none_of(module.getOps<func::FuncOp>(), hasRequests))
    return success();
  if (failed(verifyInput(module)))
    return failure();
  SymbolTable symbols(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isExternal() && failed(defineDerivative(function, symbols)))
      return failure();
  if (failed(prepare(module)))
    return failure();
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(answerRequests(function)))
      return failure();
  return success();
}

namespace {
struct AutodiffPass final : tazza::impl::AutodiffPassBase<AutodiffPass> {
  void runOnOperation() override {
    if (failed(differentiate(getOperation())))
      signalPassFailure();
  }
};
} // namespace
