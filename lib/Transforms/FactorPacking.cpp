//===- FactorPacking.cpp - Stores a reused factor in panels ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/FactorPacking.h"

#include "Transforms/AxisLinks.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kPanelBits = 512;

int64_t tazza::getPanelWidth(Value tensor) {
  return kPanelBits / getDType(tensor).getIntOrFloatBitWidth();
}

static int64_t countElements(Value tensor, ArrayRef<int64_t> axes) {
  int64_t count = 1;
  for (int64_t axis : axes)
    count *= cast<ShapedType>(tensor.getType()).getDimSize(axis);
  return count;
}

std::optional<FactorPacking> FactorPacking::choose(ContractOp op,
                                                   unsigned operand) {
  Value factor = op->getOperand(operand), other = op->getOperand(1 - operand);
  ArrayRef<int64_t> labels = op.getLabels(operand);
  ArrayRef<int64_t> otherLabels = op.getLabels(1 - operand);
  auto findIn = [](ArrayRef<int64_t> list, int64_t label) {
    return llvm::find(list, label) - list.begin();
  };
  PanelOrder packing;
  bool hasLastAxis = true;
  for (auto [label, size] : llvm::enumerate(op.getType().getShape())) {
    bool isOwn = llvm::is_contained(labels, label);
    hasLastAxis = size == 1 ? hasLastAxis : isOwn;
    if (isOwn)
      (llvm::is_contained(otherLabels, label) ? packing.batch : packing.columns)
          .push_back(findIn(labels, static_cast<int64_t>(label)));
  }
  // Channels come last, so that the innermost loop is the longest.
  llvm::SmallBitVector taps = findTaps(other);
  for (bool isTap : {true, false})
    for (auto [axis, label] : llvm::enumerate(otherLabels))
      if (label >= op.getType().getRank() && taps[axis] == isTap)
        packing.terms.push_back(findIn(labels, label));

  // Small groups share a panel, and so a vector.
  int64_t width = getPanelWidth(factor);
  if (width % countElements(factor, packing.columns) == 0 &&
      !packing.batch.empty())
    packing.columns.insert(packing.columns.begin(),
                           packing.batch.pop_back_val());
  if (2 * countElements(factor, packing.columns) < width ||
      (!hasLastAxis && taps.none()) ||
      std::ssize(packing.batch) + std::ssize(packing.terms) + 2 > kMaxRank)
    return std::nullopt;
  return FactorPacking{op, operand, packing};
}

Value PanelOrder::store(Composer &c, Value tensor, int64_t width,
                        bool isKept) const {
  SmallVector<int64_t> order = llvm::to_vector_of<int64_t>(
      llvm::concat<const int64_t>(batch, columns, terms));
  Shape shape = c.getShape(tensor), merged = selectAxes(shape, batch);
  int64_t numColumns = countElements(tensor, columns);
  merged.push_back(numColumns);
  llvm::append_range(merged, selectAxes(shape, terms));

  int64_t axis = std::ssize(batch);
  Value panels =
      JoinPanelsOp::split(c, c.reshape(c.transpose(tensor, order), merged),
                          axis, c.ceilDiv(numColumns, width), width);
  if (isKept)
    panels = BarrierOp::create(c.getBuilder(), panels.getType(), panels)
                 .getResult(0);
  Value joined = c.create<JoinPanelsOp>(panels, axis, numColumns);
  return c.transpose(c.reshape(joined, selectAxes(shape, order)),
                     invertPermutationVector(order));
}

void FactorPacking::apply(Operation *loop) const {
  ContractOp product = op;
  Value factor = product->getOperand(operand);
  ImplicitLocOpBuilder builder(factor.getLoc(), product);
  if (loop)
    builder.setInsertionPoint(loop);
  else
    builder.setInsertionPointAfterValue(factor);
  Composer c(builder);
  product->setOperand(operand, order.store(c, factor, getPanelWidth(factor),
                                           /*isKept=*/loop != nullptr));
}
