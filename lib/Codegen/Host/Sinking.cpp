//===- Sinking.cpp - Computes values just where they are needed -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/Sinking.h"

#include "mlir/IR/Operation.h"

using namespace mlir;

void tazza::sinkToFirstUses(Block &block,
                            function_ref<bool(Operation *)> maySink) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  // The ops that no other has needed yet, with their places in the block.
  DenseMap<Operation *, size_t> waiting;
  for (auto [place, op] : llvm::enumerate(ops)) {
    if (maySink(op)) {
      waiting[op] = place;
      continue;
    }
    SmallVector<size_t> needed;
    auto claimOperands = [&](Operation *user) {
      for (Value operand : user->getOperands()) {
        auto found = waiting.find(operand.getDefiningOp());
        if (found == waiting.end())
          continue;
        needed.push_back(found->second);
        waiting.erase(found);
      }
    };
    op->walk(claimOperands);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (size_t next = 0; next < needed.size(); ++next)
      claimOperands(ops[needed[next]]);
    llvm::sort(needed);
    for (size_t earlier : needed)
      ops[earlier]->moveBefore(op);
  }
  for (Operation *op : llvm::reverse(ops))
    if (waiting.contains(op))
      op->erase();
}
