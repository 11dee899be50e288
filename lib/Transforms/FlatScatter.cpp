//===- FlatScatter.cpp - A scatter along one of many axes -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/FlatScatter.h"

using namespace mlir;
using namespace mlir::tazza;

template <typename OpTy>
static OpTy findSoleUser(Operation *op) {
  return op && op->hasOneUse() ? dyn_cast<OpTy>(*op->user_begin()) : nullptr;
}

std::optional<FlatScatter> FlatScatter::match(ReshapeOp op,
                                              SizeAnalysis &sizes) {
  auto scatter = op.getInput().getDefiningOp<ScatterAddOp>();
  if (!scatter)
    scatter = findSoleUser<ScatterAddOp>(op);
  auto restore = findSoleUser<ReshapeOp>(scatter);
  if (!restore)
    return std::nullopt;
  // A reshape between two scatters belongs to the first.
  auto flatten = scatter.getTerms().getDefiningOp<ReshapeOp>();
  if (!flatten || !flatten->hasOneUse() ||
      flatten.getInput().getDefiningOp<ScatterAddOp>() ||
      (op != flatten && op != restore))
    return std::nullopt;

  Shape terms = sizes.getShape(flatten.getInput());
  Shape flat = sizes.getShape(flatten), sums = sizes.getShape(restore);
  if (terms.size() < sums.size())
    return std::nullopt;
  for (int64_t axis : llvm::seq(std::ssize(sums))) {
    ArrayRef<Size> before = ArrayRef(sums).take_front(axis);
    ArrayRef<Size> after = ArrayRef(sums).drop_front(axis + 1);
    if (ArrayRef(terms).take_front(before.size()) == before &&
        ArrayRef(terms).take_back(after.size()) == after &&
        sizes.haveSameProduct(before, flat[0]) &&
        sizes.haveSameProduct(after, flat[2]))
      return FlatScatter{flatten, scatter, restore, axis};
  }
  return std::nullopt;
}

Value FlatScatter::rebuild(Composer &c, Value terms, ArrayRef<int64_t> order) {
  Shape sums = selectAxes(getListedShape(restore), order);
  size_t place = llvm::find(order, axis) - order.begin();
  Size before = c.product(ArrayRef(sums).take_front(place));
  Size after = c.product(ArrayRef(sums).drop_front(place + 1));
  terms = c.reshape(terms, {before, getListedShape(flatten)[1], after});
  return c.create<ScatterAddOp>(terms, scatter.getIndices(), scatter.getSize());
}
