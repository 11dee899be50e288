//===- NarrowPacking.cpp - Keeps a widened factor narrow ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/NarrowPacking.h"

#include "Transforms/AxisLinks.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr size_t kMaxWideningOps = 128;

static Size countAlong(Value tensor, ArrayRef<int64_t> axes) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  return SizeBuilder().product(selectAxes(Shape(shape), axes));
}

/// The order of an operand, by that of the op's result.
static std::optional<PanelOrder> carryToOperand(Operation *op, Value operand,
                                                PanelOrder order) {
  if (isa<ReshapeOp>(op)) {
    auto columns = matchReshapedAxes(order.columns, op->getResult(0), operand);
    if (!columns || !countAlong(op->getResult(0), order.batch).is(1))
      return std::nullopt;
    return PanelOrder{{}, *columns, getOtherAxes(getRank(operand), *columns)};
  }
  for (auto *axes : {&order.batch, &order.columns, &order.terms}) {
    SmallVector<int64_t> carried;
    for (int64_t axis : *axes) {
      if (auto transpose = dyn_cast<TransposeOp>(op))
        axis = transpose.getPermutation()[axis];
      if (auto broadcast = dyn_cast<BroadcastOp>(op))
        axis =
            llvm::find(broadcast.getAxes(), axis) - broadcast.getAxes().begin();
      if (axis < getRank(operand))
        carried.push_back(axis);
    }
    *axes = carried;
  }
  return order;
}

/// Whether an op's result is a better source than its operands.
static bool isSource(Operation *op) {
  if (auto conversion = dyn_cast<CastOp>(op))
    return getPanelWidth(conversion) > getPanelWidth(conversion.getInput());
  return !isa<PointwiseOpInterface, BroadcastOp, ConcatenateOp, FlipOp, PadOp,
              ReshapeOp, SliceOp, TransposeOp>(op);
}

bool NarrowPacking::trace(Value value, const PanelOrder &order,
                          function_ref<bool(Value)> fits) {
  if (auto [known, isNew] = orders.try_emplace(value, order); !isNew)
    return known->second == order;
  Operation *op = value.getDefiningOp();
  Size numColumns = countAlong(value, order.columns);
  SmallVector<std::pair<Value, PanelOrder>, 3> operands;
  bool isTraceable = !isSource(op) || (isa<CastOp>(op) && !fits(value));
  for (Value operand : isTraceable ? op->getOperands() : ValueRange()) {
    std::optional<PanelOrder> carried = carryToOperand(op, operand, order);
    Size count = carried ? countAlong(operand, carried->columns) : Size(0);
    // What all columns share needs no panels.
    if (count == numColumns)
      operands.emplace_back(operand, *carried);
    else
      isTraceable &= count.is(1);
  }

  if (!isTraceable) {
    if (!fits(value))
      return isa<ConstantOp, IotaOp>(op);
    sources.push_back(value);
    width = std::max(width, getPanelWidth(value));
    return getRank(value) + 1 < kMaxRank;
  }
  for (const auto &[operand, carried] : operands)
    if (orders.size() > kMaxWideningOps || !trace(operand, carried, fits))
      return false;
  steps.push_back(op);
  return true;
}

std::optional<NarrowPacking>
NarrowPacking::choose(const FactorPacking &packing,
                      function_ref<bool(Value)> fits) {
  NarrowPacking narrow(packing);
  Value factor = packing.op->getOperand(packing.operand);
  if (!narrow.trace(factor, packing.order, fits) || narrow.sources.empty() ||
      2 * countAlong(factor, packing.order.columns).getStatic() < narrow.width)
    return std::nullopt;
  return narrow;
}

/// The steps are copied, since other readers may be better off without panels.
void NarrowPacking::apply() const {
  Operation *product = packing.op;
  ImplicitLocOpBuilder builder(product->getLoc(), product);
  Composer c(builder);
  IRMapping mapping;
  for (Value source : sources) {
    builder.setInsertionPointAfterValue(source);
    mapping.map(source, orders.at(source).store(c, source, width));
  }
  builder.setInsertionPoint(product);
  for (Operation *step : steps)
    builder.clone(*step, mapping);
  OpOperand &factor = product->getOpOperand(packing.operand);
  factor.set(mapping.lookup(factor.get()));
}
