//===- TensorUses.cpp - Who else needs a tensor ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/TensorUses.h"

#include "Dispatch/RegularNests.h"
#include "Support/HostFlow.h"

using namespace mlir;
using namespace mlir::tazza;

static bool isTensorView(Operation *op) {
  return isa_and_present<tensor::ReshapeOp, tensor::ExtractSliceOp>(op);
}

Value tazza::skipReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<tensor::ReshapeOp>())
    tensor = reshape.getSource();
  return tensor;
}

Value tazza::getWhole(Value tensor) {
  while (isTensorView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

SmallVector<OpOperand *> tazza::getUsesFrom(Value tensor, Operation *op) {
  SmallVector<OpOperand *> uses;
  SmallVector<Value> aliases{getWhole(tensor)};
  while (!aliases.empty()) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      Operation *outer = op->getBlock()->findAncestorOpInBlock(*user);
      if (isTensorView(user))
        aliases.push_back(user->getResult(0));
      else if (outer && !isa<tensor::DimOp>(user) &&
               !outer->isBeforeInBlock(op))
        uses.push_back(&use);
    }
  }
  return uses;
}

bool tazza::isLastUse(OpOperand &use) {
  return getUsesFrom(use.get(), use.getOwner()).size() == 1;
}

OpOperand *tazza::getUpdatedOperand(Value result) {
  Operation *op = result.getDefiningOp();
  if (isLoop(op))
    return &op->getOpOperands().take_back(
        op->getNumResults())[cast<OpResult>(result).getResultNumber()];
  auto update = dyn_cast_if_present<DestinationStyleOpInterface>(op);
  return update ? update.getTiedOpOperand(cast<OpResult>(result)) : nullptr;
}

bool tazza::canWorkInPlace(Operation *op) {
  auto nest = dyn_cast<linalg::GenericOp>(op);
  return nest && countReductions(nest) == 0 && isRegular(nest);
}

/// The loops of more than one step, in the order of the operand's axes.
static SmallVector<AffineExpr> getLongLoops(OpOperand &operand) {
  auto nest = cast<linalg::LinalgOp>(operand.getOwner());
  SmallVector<AffineExpr> loops;
  for (auto [index, size] :
       llvm::zip_equal(nest.getMatchingIndexingMap(&operand).getResults(),
                       nest.getShape(&operand)))
    if (size != 1)
      loops.push_back(index);
  return loops;
}

bool tazza::haveSameOrder(OpOperand &lhs, OpOperand &rhs) {
  return lhs.getOwner() == rhs.getOwner() &&
         getLongLoops(lhs) == getLongLoops(rhs);
}

tensor::InsertSliceOp tazza::findInsertion(Value result) {
  Block *block = result.getParentBlock();
  while (result.hasOneUse() && isa<tensor::ReshapeOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  auto insertion = result.hasOneUse()
                       ? dyn_cast<tensor::InsertSliceOp>(*result.user_begin())
                       : nullptr;
  return insertion && insertion.getSource() == result &&
                 insertion->getBlock() == block
             ? insertion
             : nullptr;
}

AffineMap tazza::adaptMap(OpOperand &operand, const Shape &shape,
                          const Shape &slice) {
  auto isLong = [](Size size) { return !size.is(1); };
  if (shape.size() > slice.size() ||
      !llvm::equal(llvm::make_filter_range(shape, isLong),
                   llvm::make_filter_range(slice, isLong)))
    return {};
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  // The loops of one step stay in the map, which may be the only one with them.
  SmallVector<AffineExpr> loops[2], indices;
  for (auto [index, size] :
       llvm::reverse(llvm::zip_equal(map.getResults(), shape)))
    loops[isLong(size)].push_back(index);
  for (Size size : slice)
    indices.push_back(loops[isLong(size)].empty()
                          ? getAffineConstantExpr(0, map.getContext())
                          : loops[isLong(size)].pop_back_val());
  return AffineMap::get(map.getNumDims(), 0, indices, map.getContext());
}
