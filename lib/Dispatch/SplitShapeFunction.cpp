//===- SplitShapeFunction.cpp - Separates checks from results -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Passes.h"
#include "Dispatch/Phases.h"
#include "Dispatch/Slices.h"
#include "Support/FunctionEdits.h"
#include "Support/HostFlow.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SPLITSHAPEFUNCTIONPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Whether an op is too costly to be repeated, or cannot be.
static bool runsOnce(Operation *op) {
  return !isMemoryEffectFree(op) || op->walk([](Operation *inner) {
                                        return isLoop(inner)
                                                   ? WalkResult::interrupt()
                                                   : WalkResult::advance();
                                      }).wasInterrupted();
}

/// The first op after all checks, and after the reads that size the results.
static Operation *findBoundary(Block &body) {
  DenseSet<Operation *> sizing(
      llvm::from_range,
      getSlice(body.back().getOperands(), [](Operation *) { return true; }));
  for (Operation &op : llvm::reverse(body))
    if (belongsToShapes(&op) || (sizing.contains(&op) && runsOnce(&op)))
      return op.getNextNode();
  return &body.front();
}

/// The values of `from` that the ops of `to` use.
static SetVector<Value> findUsed(Block &from, Block &to) {
  SetVector<Value> used;
  to.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (operand.getParentBlock() == &from)
        used.insert(operand);
  });
  return used;
}

/// Ends the shape function with the sizes that `rest` returns.
static void moveSizes(Block &rest, Block &shapes) {
  Operation *end = rest.getTerminator();
  auto isInRest = [&](Operation *op) { return op->getBlock() == &rest; };
  for (Operation *op : getSlice(end->getOperands(), isInRest))
    op->moveBefore(&shapes, shapes.end());
  OpBuilder::atBlockEnd(&shapes).clone(*end);
  end->setOperands({});
}

/// Gives `rest` what it uses of the shape function's. Arithmetic and views are
/// repeated. What was loaded or allocated is handed over, and so is never
/// computed a second time.
static void handOver(Block &shapes, Block &rest) {
  SetVector<Value> used = findUsed(shapes, rest);
  IRMapping mapping;
  for (BlockArgument argument : shapes.getArguments())
    mapping.map(argument, rest.getArgument(argument.getArgNumber()));
  SmallVector<Operation *> repeated =
      getSlice(used.getArrayRef(), [&](Operation *op) {
        if (!runsOnce(op))
          return true;
        Operation &end = shapes.back();
        end.insertOperands(end.getNumOperands(), op->getResults());
        for (Value result : op->getResults())
          mapping.map(result, rest.addArgument(result.getType(), op->getLoc()));
        return false;
      });
  auto builder = OpBuilder::atBlockBegin(&rest);
  for (Operation *op : repeated)
    builder.clone(*op, mapping);
  for (Value value : used)
    value.replaceUsesWithIf(mapping.lookup(value), [&](OpOperand &use) {
      return rest.findAncestorOpInBlock(*use.getOwner());
    });
}

static LogicalResult split(func::FuncOp function, FunctionType signature,
                           SymbolTable &symbols) {
  Block &rest = function.front();
  if (llvm::none_of(llvm::make_pointer_range(rest), belongsToShapes) &&
      function.getNumResults() == 0)
    return success();

  Builder builder(function);
  auto shapes = func::FuncOp::create(
      function.getLoc(), (function.getName() + ".shapes").str(),
      builder.getFunctionType(
          function.getArgumentTypes().take_front(signature.getNumInputs()),
          {}));
  shapes.setPrivate();
  StringAttr name = symbols.insert(shapes, function->getIterator());
  function->setAttr(kShapeFunctionAttr, FlatSymbolRefAttr::get(name));

  Block &first = *shapes.addEntryBlock();
  first.getOperations().splice(first.end(), rest.getOperations(), rest.begin(),
                               findBoundary(rest)->getIterator());
  moveSizes(rest, first);
  for (Value used : findUsed(rest, first))
    if (cast<BlockArgument>(used).getArgNumber() >= signature.getNumInputs())
      return function.emitOpError("uses a result before it is checked");
  for (BlockArgument argument : first.getArguments())
    replaceAllUsesInRegionWith(rest.getArgument(argument.getArgNumber()),
                               argument, shapes.getBody());
  eraseDeadOps(rest);
  handOver(first, rest);
  eraseDeadOps(first);
  updateType(shapes);
  updateType(function);
  return success();
}

namespace {
struct SplitShapeFunctionPass final
    : tazza::impl::SplitShapeFunctionPassBase<SplitShapeFunctionPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isPublic() || function->hasAttr(kShapeFunctionAttr))
        continue;
      FunctionType signature = getSignature(function);
      if (!signature || !function.getBody().hasOneBlock() ||
          function.getNumArguments() !=
              signature.getNumInputs() + signature.getNumResults() ||
          !llvm::all_of(function.getArgumentTypes(),
                        llvm::IsaPred<MemRefType>)) {
        function.emitOpError("must first go through --tazza-assign-buffers");
        return signalPassFailure();
      }
      if (failed(split(function, signature, symbols)))
        return signalPassFailure();
    }
  }
};
} // namespace
