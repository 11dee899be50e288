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

static bool asksForDerivatives(func::FuncOp function) {
  return !getDerivativeKind(function).empty() ||
         llvm::any_of(function.getOps(), [](Operation &op) {
           return isa<VariableOp, VJPOp, JVPOp>(op);
         });
}

static LogicalResult differentiate(ModuleOp module) {
  if (llvm::none_of(module.getOps<func::FuncOp>(), asksForDerivatives))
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
