//===- Phases.cpp - What has to precede the results -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Phases.h"

#include "Dispatch/Nests.h"
#include "Dispatch/Slices.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::belongsToShapes(Operation *op) {
  return op
      ->walk<WalkOrder::PreOrder>([](Operation *inner) {
        if (isa<CheckOp, PrintOp, scf::WhileOp>(inner) ||
            (isLoop(inner) && inner->getParentOfType<scf::IfOp>()))
          return WalkResult::interrupt();
        return isLoopOrBranch(inner) ? WalkResult::advance()
                                     : WalkResult::skip();
      })
      .wasInterrupted();
}

bool tazza::decidesSizes(Operation *op) {
  if (!isa<tensor::ExtractOp, memref::LoadOp>(op) && !isLoopOrBranch(op))
    return false;
  SetVector<Value> reached(llvm::from_range, op->getResults());
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (value.getType().isIndex())
      return true;
    if (isa<ShapedType>(value.getType()))
      continue;
    for (Operation *user : value.getUsers()) {
      Operation *parent = user->getParentOp();
      if (isLoopOrBranch(parent) || isa<FunctionOpInterface>(parent))
        reached.insert_range(isa<scf::YieldOp>(user) ? parent->getResults()
                                                     : user->getResults());
    }
  }
  return false;
}

std::optional<SmallVector<Operation *>>
tazza::findInvariantSlice(ValueRange values, Operation *controlFlow) {
  auto isInnerArgument = [&](Value value) {
    return isa<BlockArgument>(value) &&
           controlFlow->isAncestor(value.getParentBlock()->getParentOp());
  };
  bool isInvariant = llvm::none_of(values, isInnerArgument);
  SmallVector<Operation *> slice = getSlice(values, [&](Operation *op) {
    if (!controlFlow->isProperAncestor(op))
      return false;
    op->walk([&](Operation *part) {
      isInvariant &=
          !isLoop(part) && isMemoryEffectFree(part) &&
          llvm::none_of(part->getOperands(), isInnerArgument) &&
          llvm::none_of(part->getOperandTypes(), llvm::IsaPred<ShapedType>);
    });
    return isInvariant;
  });
  return isInvariant ? std::optional(slice) : std::nullopt;
}
