//===- Slices.cpp - The ops that values are computed from -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Slices.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

SmallVector<Operation *>
tazza::getSlice(ValueRange values, function_ref<bool(Operation *)> follow) {
  SmallVector<Operation *> slice;
  DenseSet<Operation *> entered;
  // An op is pushed to be entered, and then again to be left.
  SmallVector<std::pair<Operation *, bool>> stack;
  auto push = [&](Value value) {
    if (Operation *op = value.getDefiningOp())
      stack.emplace_back(op, false);
  };
  llvm::for_each(llvm::reverse(values), push);
  while (!stack.empty()) {
    auto [op, isLeaving] = stack.pop_back_val();
    if (isLeaving) {
      slice.push_back(op);
    } else if (entered.insert(op).second && follow(op)) {
      stack.emplace_back(op, true);
      llvm::for_each(llvm::reverse(op->getOperands()), push);
      visitUsedValuesDefinedAbove(op->getRegions(),
                                  [&](OpOperand *use) { push(use->get()); });
    }
  }
  return slice;
}
