//===- SplitShapeFunction.cpp - Separates checks from work ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Passes.h"
#include "Support/FunctionEdits.h"
#include "Transforms/SizeAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SPLITSHAPEFUNCTIONPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool needsShapeFunction(func::FuncOp function) {
  auto isDynamic = [](Type type) {
    return !cast<ShapedType>(type).hasStaticShape();
  };
  return llvm::any_of(function.getResultTypes(), isDynamic) ||
         llvm::any_of(function.front(),
                      [](Operation &op) { return isa<CheckOp, ToSizeOp>(op); });
}

/// Records on divisions what the checks have shown of them, before those go.
static void markExactDivisions(func::FuncOp function) {
  for (CheckOp check : function.getOps<CheckOp>()) {
    for (auto [lhs, rhs] : getEqualities(check.getCondition())) {
      auto remainder = lhs.getDefiningOp<arith::RemUIOp>();
      if (!remainder || !Size(rhs).is(0))
        continue;
      for (Operation *user : remainder.getLhs().getUsers())
        if (auto quotient = dyn_cast<arith::DivUIOp>(user);
            quotient &&
            llvm::equal(quotient->getOperands(), remainder->getOperands()))
          quotient.setIsExact(true);
    }
  }
}

static void split(func::FuncOp function, SymbolTable &symbols) {
  IRMapping toShapes;
  func::FuncOp shapes = function.clone(toShapes);
  shapes.setName((function.getName() + ".shapes").str());
  shapes.setPrivate();
  shapes.removeResAttrsAttr();
  StringAttr name = symbols.insert(shapes, function->getIterator());
  function->setAttr(kShapeFunctionAttr, FlatSymbolRefAttr::get(name));
  function.removeArgAttrsAttr();

  Operation *shapesReturn = shapes.front().getTerminator();
  ImplicitLocOpBuilder builder(shapesReturn->getLoc(), shapesReturn);
  SmallVector<Value> plan;
  for (Value result : shapesReturn->getOperands())
    llvm::append_range(plan,
                       getDynamicSizes(Composer(builder).getShape(result)));

  markExactDivisions(function);
  // Sizes that depend on data are handed over, not computed again: a second
  // fusion might round a sum differently, and overrun the results.
  Block &body = function.front();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body))) {
    if (isa<ToSizeOp>(op) && !op.use_empty()) {
      Value size = op.getResult(0);
      plan.push_back(toShapes.lookup(size));
      size.replaceAllUsesWith(body.addArgument(size.getType(), op.getLoc()));
    }
    if (isa<CheckOp>(op) || isOpTriviallyDead(&op))
      op.erase();
  }
  shapesReturn->setOperands(plan);
  updateType(shapes);
  updateType(function);
}

namespace {
struct SplitShapeFunctionPass final
    : tazza::impl::SplitShapeFunctionPassBase<SplitShapeFunctionPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isPublic() || function->hasAttr(kSignatureAttr))
        continue;
      FunctionType signature = function.getFunctionType();
      if (!llvm::all_of(signature.getResults(),
                        llvm::IsaPred<RankedTensorType>)) {
        function.emitOpError("must return ranked tensors");
        return signalPassFailure();
      }
      if (needsShapeFunction(function))
        split(function, symbols);
      function->setAttr(kSignatureAttr, TypeAttr::get(signature));
    }
  }
};
} // namespace
