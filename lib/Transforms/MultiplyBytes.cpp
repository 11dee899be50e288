//===- MultiplyBytes.cpp - Multiplies quantized factors as bytes ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// For factors (a - y) s and (b - z) t, of n terms, the sum is
//
//   (sum(a b) - y sum(b - z) - z sum(a)) s t
//
// The first sum is the only contraction left, and takes `a` unsigned and `b`
// signed. Flipping a byte's top bit gives it the other sign, and moves its zero
// point by 128.

#include "Transforms/AxisLinks.h"
#include "Transforms/Bounds.h"
#include "Transforms/Passes.h"
#include "Transforms/Quantized.h"
#include "Transforms/Simplify.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "tazza/Dialect/Regions.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_MULTIPLYBYTESPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static constexpr int64_t kWordBytes = JoinBytesOp::kNumBytes;
/// Fewer terms do not repay forming words, and more may overflow 32 bits.
static constexpr int64_t kMinByteTerms = 16,
                         kMaxExactTerms = INT32_MAX / (255 * 255);

namespace {
struct ByteFactor : Quantized {
  bool isSigned() const { return !getDType(bytes).isUnsignedInteger(); }
  /// What a flip adds to each byte.
  double getShift() const { return isSigned() ? 128 : -128; }
  int64_t findAxis(int64_t label) const {
    return llvm::find(labels, label) - labels.begin();
  }

  ArrayRef<int64_t> labels;
  bool isFlipped = false;
};

class ByteProduct {
public:
  ByteProduct(Composer &c, ContractOp op, const Quantized &lhs,
              const Quantized &rhs)
      : c(c), op(op), rank(op.getType().getRank()), a{lhs, op.getLhsLabels()},
        b{rhs, op.getRhsLabels()} {}

  /// Null if the product is better left as it is.
  Value build();

private:
  bool placeParameters();
  std::optional<int64_t> chooseJoinedLabel();
  void chooseSigns();
  Value flip(const ByteFactor &factor, Value words);
  Value join(const ByteFactor &factor, Value bytes, int64_t axis);
  Repeated sumTerms(const ByteFactor &factor, const Repeated &less);
  Repeated getFlippedZero(const ByteFactor &factor);

  Composer &c;
  ContractOp op;
  int64_t rank;
  ByteFactor a, b;
};
} // namespace

/// Moves them to the result's axes, unless one varies along the terms.
bool ByteProduct::placeParameters() {
  for (ByteFactor *factor : {&a, &b}) {
    for (Repeated *parameter : {&factor->zero, &factor->scale}) {
      *parameter = parameter->moveTo(c, factor->labels);
      if (!parameter->axes.empty() && parameter->axes.back() >= rank)
        return false;
    }
  }
  return true;
}

/// The longest summed axis but for a window's, whose bytes are not neighbours.
std::optional<int64_t> ByteProduct::chooseJoinedLabel() {
  constexpr int64_t kDynamicLength = 64;
  auto type = cast<ShapedType>(a.bytes.getType());
  std::optional<int64_t> best;
  int64_t bestLength = kWordBytes - 1, numTerms = 1;
  bool isBounded = true;
  for (auto [axis, label] : llvm::enumerate(a.labels)) {
    if (label < rank)
      continue;
    isBounded &= !type.isDynamicDim(axis);
    int64_t length =
        type.isDynamicDim(axis) ? kDynamicLength : type.getDimSize(axis);
    numTerms = SizeBuilder().mul(numTerms, length).getStatic();
    if (length >= bestLength && !findTaps(a.bytes)[axis] &&
        !findTaps(b.bytes)[b.findAxis(label)])
      std::tie(best, bestLength) = std::pair(label, length);
  }
  Type dtype = op.getType().getElementType();
  bool wraps = dtype.isInteger() && dtype.getIntOrFloatBitWidth() <= 32;
  if (numTerms < kMinByteTerms ||
      !(wraps || (isBounded && numTerms <= kMaxExactTerms)))
    return std::nullopt;
  return best;
}

/// A flip is best if it cancels a zero point. Otherwise it takes the sum of the
/// other factor, which costs nothing for a constant.
void ByteProduct::chooseSigns() {
  auto rateFlip = [](const ByteFactor &factor) {
    double cancelled = -factor.getShift();
    Value source = factor.bytes;
    while (isa_and_present<ReshapeOp, SliceOp, TransposeOp>(
        source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    auto type = cast<ShapedType>(factor.bytes.getType());
    return std::tuple(factor.zero && Bounds{cancelled, cancelled}.contains(
                                         Bounds::find(factor.zero.tensor)),
                      !source.getDefiningOp<ConstantOp>(),
                      type.hasStaticShape() ? type.getNumElements()
                                            : INT64_MAX);
  };
  if (a.isSigned() == b.isSigned())
    (rateFlip(a) < rateFlip(b) ? b : a).isFlipped = true;
  if (a.isSigned() != a.isFlipped)
    std::swap(a, b);
}

Value ByteProduct::flip(const ByteFactor &factor, Value words) {
  constexpr auto kTopBits = static_cast<int32_t>(0x80808080);
  return factor.isFlipped ? c.apply<BitwiseXorOp>(words, double(kTopBits))
                          : words;
}

/// Words are formed beneath padding and windows, where they may lie in memory
/// as they are. The bytes that fill up the last word are zeros in `b`.
Value ByteProduct::join(const ByteFactor &factor, Value bytes, int64_t axis) {
  ImplicitLocOpBuilder &builder = c.getBuilder();
  Type word = builder.getI32Type(), byte = getDType(bytes);
  Operation *source = bytes.getDefiningOp();
  if (auto transpose = dyn_cast_if_present<TransposeOp>(source)) {
    ArrayRef<int64_t> order = transpose.getPermutation();
    Value input = transpose.getInput();
    if (order[axis] + 1 == getRank(input) || findTaps(input).any())
      return c.transpose(join(factor, input, order[axis]), order);
  }
  auto rebuild = [&](ArrayRef<Value> first) {
    SmallVector<Value> operands(source->getOperands());
    llvm::copy(first, operands.begin());
    SmallVector<int64_t> shape(cast<ShapedType>(bytes.getType()).getShape());
    shape[axis] = cast<ShapedType>(first[0].getType()).getDimSize(axis);
    return clone(builder, source, RankedTensorType::get(shape, word), operands)
        ->getResult(0);
  };
  if (auto windows = dyn_cast_if_present<WindowsOp>(source);
      windows && !llvm::is_contained(windows.getAxes(), axis))
    return rebuild(join(factor, windows.getInput(), axis));

  Size length = c.getShape(bytes)[axis];
  Size missing =
      c.sub(c.mul(c.ceilDiv(length, kWordBytes), kWordBytes), length);
  if (auto pad = dyn_cast_if_present<PadOp>(source);
      pad && pad.getStaticLow()[axis] == 0 && pad.getStaticHigh()[axis] == 0 &&
      (&factor == &a || missing.is(0))) {
    Value fill = c.apply<BitwiseAndOp>(c.cast(pad.getValue(), word), 255.0);
    fill = flip(factor, c.apply<MultiplyOp>(fill, double(0x01010101)));
    return rebuild({join(factor, pad.getInput(), axis), fill});
  }
  if (!missing.is(0)) {
    Shape low(getRank(bytes), 0), high = low;
    high[axis] = missing;
    Value fill = c.scalar(factor.isFlipped ? -factor.getShift() : 0, byte);
    bytes = c.create<PadOp>(bytes, fill, getDynamicSizes(low),
                            getDynamicSizes(high), getStaticSizes(low),
                            getStaticSizes(high));
  }
  return flip(factor, c.create<JoinBytesOp>(bytes, axis));
}

/// The sum of a factor's bytes, each `less` something that may be null.
Repeated ByteProduct::sumTerms(const ByteFactor &factor, const Repeated &less) {
  Type word = c.getBuilder().getI32Type();
  AxisOrder all = getOtherAxes(std::ssize(factor.labels), {});
  AxisOrder summed = llvm::filter_to_vector(
      all, [&](int64_t axis) { return factor.labels[axis] >= rank; });
  Repeated sums{c.reduce(Combiner::Sum, c.cast(factor.bytes, word), summed),
                getOtherAxes(std::ssize(all), summed)};
  sums = sums.moveTo(c, factor.labels);
  if (!less)
    return sums;
  Size count = c.product(selectAxes(c.getShape(factor.bytes), summed));
  return sums.combine<SubtractOp>(
      c, less.combine<MultiplyOp>(c, {c.cast(c.fromSize(count), word)}));
}

Repeated ByteProduct::getFlippedZero(const ByteFactor &factor) {
  if (!factor.isFlipped)
    return factor.zero;
  double shift = factor.getShift();
  if (!factor.zero)
    return {c.scalar(shift, c.getBuilder().getI32Type())};
  if (Bounds{-shift, -shift}.contains(Bounds::find(factor.zero.tensor)))
    return {};
  return {c.apply<AddOp>(factor.zero.tensor, shift), factor.zero.axes};
}

Value ByteProduct::build() {
  std::optional<int64_t> label = chooseJoinedLabel();
  if (!label || !placeParameters())
    return {};
  chooseSigns();
  Value lhs = join(a, a.bytes, a.findAxis(*label));
  Value rhs = join(b, b.bytes, b.findAxis(*label));
  Value sums = c.contract(lhs, a.labels, rhs, b.labels, op.getResultLabels());
  sums.getDefiningOp<ContractOp>().setBytes(true);

  auto repeat = [&](const Repeated &part) {
    return c.broadcastLike(part.tensor, part.axes, sums);
  };
  if (Repeated zero = getFlippedZero(a))
    sums = c.apply<SubtractOp>(
        sums, repeat(zero.combine<MultiplyOp>(c, sumTerms(b, b.zero))));
  if (Repeated zero = getFlippedZero(b)) {
    Repeated less{a.isFlipped ? c.scalar(-a.getShift(), getDType(sums))
                              : Value()};
    sums = c.apply<SubtractOp>(
        sums, repeat(zero.combine<MultiplyOp>(c, sumTerms(a, less))));
  }

  Value result = c.cast(sums, op.getType().getElementType());
  if (a.scale && b.scale) {
    // A whole number times the lesser scale overflows only if the result does.
    SmallVector<Repeated, 2> both = Repeated::conform(c, {a.scale, b.scale});
    Value isLess = c.compare(Predicate::LT, c.apply<AbsOp>(both[0].tensor),
                             c.apply<AbsOp>(both[1].tensor));
    for (unsigned turn : {0, 1}) {
      Value scale = c.where(isLess, both[turn].tensor, both[1 - turn].tensor);
      result = c.apply<MultiplyOp>(result, repeat({scale, both[0].axes}));
    }
  } else if (a.scale || b.scale) {
    result = c.apply<MultiplyOp>(result, repeat(a.scale ? a.scale : b.scale));
  }
  return c.getBuilder().createOrFold<tensor::CastOp>(op.getType(), result);
}

namespace {
struct MultiplyBytesPass final
    : tazza::impl::MultiplyBytesPassBase<MultiplyBytesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() || function->hasAttr(kSignatureAttr))
      return;
    bool hasBuilt = false;
    for (Operation *op : listProgramOps(function.front())) {
      auto product = dyn_cast<ContractOp>(op);
      if (!product || product.getMask() || product.getBytes())
        continue;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      Composer c(builder);
      Operation *previous = op->getPrevNode();
      auto lhs = Quantized::match(c, product.getLhs());
      auto rhs = lhs ? Quantized::match(c, product.getRhs()) : std::nullopt;
      if (Value result =
              rhs ? ByteProduct(c, product, *lhs, *rhs).build() : Value()) {
        product.replaceAllUsesWith(result);
        hasBuilt = true;
      } else {
        while (op->getPrevNode() != previous)
          op->getPrevNode()->erase();
      }
    }
    if (hasBuilt && failed(simplify(function)))
      signalPassFailure();
  }
};
} // namespace
