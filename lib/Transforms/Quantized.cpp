//===- Quantized.cpp - Tensors that stand for bytes -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Quantized.h"

#include "Transforms/AxisLinks.h"
#include "Transforms/Bounds.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace mlir;
using namespace mlir::tazza;

static constexpr int kMaxRepeatedDepth = 4, kMaxQuantizedDepth = 14;

//===----------------------------------------------------------------------===//
// Repeated
//===----------------------------------------------------------------------===//

SmallVector<Repeated, 2> Repeated::conform(Composer &c,
                                           ArrayRef<Repeated> all) {
  std::map<int64_t, Size> sizes;
  for (const Repeated &each : all)
    for (auto [axis, size] : llvm::zip(each.axes, c.getShape(each.tensor)))
      sizes.try_emplace(axis, size);
  auto axes = llvm::to_vector_of<int64_t>(llvm::make_first_range(sizes));
  Shape shape(llvm::make_second_range(sizes));
  return llvm::map_to_vector<2>(all, [&](const Repeated &each) -> Repeated {
    auto places = llvm::map_to_vector(each.axes, [&](int64_t axis) -> int64_t {
      return llvm::find(axes, axis) - axes.begin();
    });
    return {c.broadcast(each.tensor, places, shape), axes};
  });
}

Repeated Repeated::moveTo(Composer &c, ArrayRef<int64_t> places) const {
  if (axes.empty())
    return *this;
  auto moved =
      llvm::map_to_vector(axes, [&](int64_t axis) { return places[axis]; });
  AxisOrder order = sortAxes(moved, llvm::identity());
  return {c.transpose(tensor, order), applyPermutation(moved, order)};
}

Repeated Repeated::find(Composer &c, Value tensor, int depth) {
  Operation *op = tensor.getDefiningOp();
  if (auto broadcast = dyn_cast_if_present<BroadcastOp>(op))
    return find(c, broadcast.getInput(), depth).moveTo(c, broadcast.getAxes());
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op))
    return find(c, transpose.getInput(), depth)
        .moveTo(c, invertPermutationVector(transpose.getPermutation()));
  if (isa_and_present<tensor::CastOp>(op))
    return find(c, op->getOperand(0), depth);
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return {ConstantOp::create(
        c.getBuilder(),
        splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>())))};

  AxisOrder axes = dropUnitAxes(tensor, getOtherAxes(getRank(tensor), {}));
  if (isa_and_present<PointwiseOpInterface>(op) && depth < kMaxRepeatedDepth) {
    SmallVector<Repeated, 2> operands =
        conform(c, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                  return find(c, operand, depth + 1);
                }));
    if (operands[0].axes != axes) {
      Type type = cast<ShapedType>(operands[0].tensor.getType())
                      .clone(getDType(tensor));
      auto tensors =
          llvm::map_to_vector(operands, std::mem_fn(&Repeated::tensor));
      return {clone(c.getBuilder(), op, type, tensors)->getResult(0),
              operands[0].axes};
    }
  }
  if (std::ssize(axes) < getRank(tensor))
    tensor = c.reshape(tensor, selectAxes(c.getShape(tensor), axes));
  return {tensor, axes};
}

Repeated Repeated::find(Composer &c, Value tensor) {
  return find(c, tensor, /*depth=*/0);
}

//===----------------------------------------------------------------------===//
// Quantized
//===----------------------------------------------------------------------===//

namespace {
class QuantizedMatcher {
public:
  explicit QuantizedMatcher(Composer &c) : c(c) {}

  std::optional<Quantized> match(Value tensor, int depth);

private:
  bool applyOp(Quantized &form, Operation *op, unsigned operand);
  bool subtract(Quantized &form, Value zero);
  bool rearrange(Repeated &parameter, Operation *op);

  Composer &c;
};
} // namespace

bool QuantizedMatcher::subtract(Quantized &form, Value zero) {
  Bounds bounds = Bounds::find(zero);
  if (form.zero || form.scale || !bounds.areWhole ||
      !Bounds::of(getDType(form.bytes)).contains(bounds))
    return false;
  if (bounds.low == 0 && bounds.high == 0)
    return true;
  form.zero = Repeated::find(c, zero);
  form.zero.tensor = c.cast(form.zero.tensor, c.getBuilder().getI32Type());
  return true;
}

/// Whether an op that keeps its input's axes may move elements along one.
static bool movesAlong(Operation *op, int64_t axis) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<FlipOp, WindowsOp>(
          [&](auto op) { return llvm::is_contained(op.getAxes(), axis); })
      .Case([&](PadOp op) {
        return op.getStaticLow()[axis] != 0 || op.getStaticHigh()[axis] != 0;
      })
      .Case([&](SliceOp op) {
        int64_t size = op.getType().getDimSize(axis);
        return ShapedType::isDynamic(size) ||
               size != op.getInput().getType().getDimSize(axis);
      })
      .Default(false);
}

bool QuantizedMatcher::rearrange(Repeated &parameter, Operation *op) {
  if (parameter.axes.empty())
    return true;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    parameter = parameter.moveTo(
        c, invertPermutationVector(transpose.getPermutation()));
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    std::optional<AxisOrder> axes =
        matchReshapedAxes(parameter.axes, reshape.getInput(), reshape);
    if (!axes)
      return false;
    Shape shape = selectAxes(c.getShape(reshape), *axes);
    parameter = {c.reshape(parameter.tensor, shape), *axes};
  }
  return llvm::none_of(parameter.axes,
                       [&](int64_t axis) { return movesAlong(op, axis); });
}

/// Makes the form of an operand that of the op's result.
bool QuantizedMatcher::applyOp(Quantized &form, Operation *op,
                               unsigned operand) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  Type dtype = type.getElementType(), byte = getDType(form.bytes);
  // The others cannot hold every difference of two bytes.
  bool isExact = dtype.isSignlessInteger() ? !dtype.isInteger(1)
                 : dtype.isInteger() ? byte.isUnsignedInteger() && !form.zero
                                     : !dtype.isBF16();
  if (isa<CastOp>(op))
    return isExact && !form.scale;
  if (isa<SubtractOp>(op))
    return !dtype.isUnsignedInteger() && subtract(form, op->getOperand(1));
  if (isa<DivideOp, MultiplyOp>(op)) {
    if (!dtype.isF32() && !dtype.isF64())
      return false;
    Repeated factor = Repeated::find(c, op->getOperand(1 - operand));
    if (isa<DivideOp>(op))
      factor.tensor = c.apply<DivideOp>(1.0, factor.tensor);
    form.scale =
        form.scale ? form.scale.combine<MultiplyOp>(c, factor) : factor;
    return true;
  }

  if (!rearrange(form.zero, op) || !rearrange(form.scale, op))
    return false;
  SmallVector<Value> operands(op->getOperands());
  operands[0] = form.bytes;
  if (auto pad = dyn_cast<PadOp>(op)) {
    Bounds fill = Bounds::find(pad.getValue());
    if (!fill.areWhole || !Bounds{0, 0}.contains(fill) ||
        !form.zero.axes.empty())
      return false;
    operands[1] =
        form.zero ? c.cast(form.zero.tensor, byte) : c.scalar(0, byte);
  }
  form.bytes =
      clone(c.getBuilder(), op, type.clone(byte), operands)->getResult(0);
  return true;
}

std::optional<Quantized> QuantizedMatcher::match(Value tensor, int depth) {
  if (getDType(tensor).isInteger(8))
    return Quantized{tensor};
  Operation *op = tensor.getDefiningOp();
  if (depth == kMaxQuantizedDepth ||
      !isa_and_present<CastOp, DivideOp, FlipOp, MultiplyOp, PadOp, ReshapeOp,
                       SliceOp, SubtractOp, TransposeOp, WindowsOp,
                       tensor::CastOp>(op))
    return std::nullopt;
  for (unsigned operand : llvm::seq(isa<MultiplyOp>(op) ? 2U : 1U))
    if (auto form = match(op->getOperand(operand), depth + 1))
      return applyOp(*form, op, operand) ? form : std::nullopt;
  return std::nullopt;
}

std::optional<Quantized> Quantized::match(Composer &c, Value tensor) {
  return QuantizedMatcher(c).match(tensor, /*depth=*/0);
}
