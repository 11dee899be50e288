//===- HostFlow.cpp - The loops of a host program -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/HostFlow.h"

#include "Support/FunctionEdits.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isLoop(Operation *op) {
  return isa_and_present<scf::ForOp, scf::WhileOp>(op);
}

bool tazza::isLoopOrBranch(Operation *op) {
  return isLoop(op) || isa_and_present<scf::IfOp>(op);
}

SmallVector<Operation *> tazza::listHostOps(Block &body) {
  SmallVector<Operation *> ops;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isLoopOrBranch(op) ? WalkResult::advance() : WalkResult::skip();
  });
  return ops;
}

void tazza::walkHostBlocks(Block &body, function_ref<void(Block &)> visit) {
  for (Operation &op : body)
    if (isLoopOrBranch(&op))
      for (Region &region : op.getRegions())
        for (Block &block : region)
          walkHostBlocks(block, visit);
  visit(body);
}

void tazza::eraseDeadHostOps(Block &body) {
  walkHostBlocks(body, eraseDeadOps);
}

Operation *tazza::getOutermost(Operation *op) {
  while (!isa<FunctionOpInterface>(op->getParentOp()))
    op = op->getParentOp();
  return op;
}
