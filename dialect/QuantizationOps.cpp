//===- QuantizationOps.cpp - Quantization ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr double kLargest = std::numeric_limits<float>::max();

using OptionalAxis = std::optional<uint64_t>;

static Type getQuantizedDType(std::optional<Type> dtype, MLIRContext *context) {
  return dtype.value_or(IntegerType::get(context, 8, IntegerType::Unsigned));
}

/// The axes of `data` that have parameters of their own: one or none.
static SmallVector<int64_t, 1> getParameterAxes(Value data, OptionalAxis axis) {
  if (!axis)
    return {};
  auto written = static_cast<int64_t>(*axis);
  return {written < 0 ? written + getRank(data) : written};
}

static FailureOr<Shape> getParameterShape(ShapeRule &rule, Value data,
                                          OptionalAxis axis) {
  if (axis && failed(rule.resolveAxis(*axis, getRank(data))))
    return failure();
  return selectAxes(rule.getShape(data), getParameterAxes(data, axis));
}

/// The rule of an op whose operands are data, a scale and a zero point.
static LogicalResult inferConverted(ShapeRule &rule, ValueRange operands,
                                    OptionalAxis axis, Type dtype) {
  Value data = operands[0];
  FailureOr<Shape> expected = getParameterShape(rule, data, axis);
  if (failed(expected))
    return failure();
  for (auto [parameter, name] :
       llvm::zip_equal(operands.drop_front(),
                       std::array<StringRef, 2>{"scale", "zero_point"})) {
    Shape shape = rule.getShape(parameter);
    *expected = rule.requireEqual(
        *expected, shape,
        {"needs a {} of shape {} for an input of shape {} and {}"
         " axis, not {}",
         name, *expected, rule.getShape(data), StringRef(axis ? "that" : "no"),
         shape});
  }
  rule.addResult(rule.getShape(data), dtype);
  return success();
}

//===----------------------------------------------------------------------===//
// ChooseQParamsOp
//===----------------------------------------------------------------------===//

LogicalResult ChooseQParamsOp::inferShapes(ShapeRule &rule, Adaptor op) {
  auto precision = static_cast<int64_t>(op.getPrecision());
  rule.require(precision >= 2 && precision <= 8,
               {"needs a precision from 2 to 8 bits, not {}", precision});
  FailureOr<Shape> shape = getParameterShape(rule, op.getX(), op.getAxis());
  if (failed(shape))
    return failure();
  Builder builder(op.getX().getContext());
  rule.addResult(*shape, builder.getF32Type());
  rule.addResult(*shape, builder.getI32Type());
  return success();
}

namespace {
/// DNNLOWP's steps, each in the precision that it takes them in.
class ParameterChoice {
public:
  ParameterChoice(Composer &c, Value x, ArrayRef<int64_t> axes,
                  int64_t precision);

  /// Returns where the data has both signs.
  Value makeSymmetric();
  void chooseScale(bool powerOfTwo);
  Value chooseZeroPoint();

  Value scale;

private:
  Value toDouble(Value value) {
    return c.cast(value, c.getBuilder().getF64Type());
  }

  Composer &c;
  Value low, high;
  double greatest;
};
} // namespace

ParameterChoice::ParameterChoice(Composer &c, Value x, ArrayRef<int64_t> axes,
                                 int64_t precision)
    : c(c), greatest((1 << precision) - 1) {
  x = c.widen(x);
  Type f32 = c.getBuilder().getF32Type();
  if (getDType(x).isF64()) {
    x = c.where(c.create<IsFiniteOp>(x), x, 0.0);
    x = c.cast(c.apply<ClipOp>(x, -kLargest, kLargest), f32);
  }
  // As signed integers the positive floats are the greatest, and as unsigned
  // ones the negative. One more in the exponent wraps infinity and NaN around
  // to below the zero of either kind.
  constexpr double kExponentUnit = 1 << 23;
  Value bits = c.apply<AddOp>(
      c.create<BitcastOp>(x, c.getBuilder().getI32Type()), kExponentUnit);
  auto findFarthest = [&](Value keys, double zero) {
    Value key = c.apply<MaximumOp>(c.reduce(Combiner::Max, keys, axes),
                                   zero + kExponentUnit);
    return c.create<BitcastOp>(c.apply<SubtractOp>(key, kExponentUnit), f32);
  };
  Type u32 = c.getBuilder().getIntegerType(32, /*isSigned=*/false);
  low = findFarthest(c.create<BitcastOp>(bits, u32), 0x1p31);
  high = findFarthest(bits, 0);
}

Value ParameterChoice::makeSymmetric() {
  double above = std::floor(greatest / 2), below = -(above + 1);
  Value hasNegative = c.compare(Predicate::LT, low, 0.0);
  Value hasBoth =
      c.apply<BitwiseAndOp>(hasNegative, c.compare(Predicate::GT, high, 0.0));
  Value step = c.apply<DivideOp>(low, below);
  step = c.apply<MaximumOp>(step, c.apply<DivideOp>(high, above));

  Value start = c.apply<MaximumOp>(c.apply<MultiplyOp>(step, below), -kLargest);
  Value end = c.apply<MinimumOp>(c.apply<MultiplyOp>(step, above), kLargest);
  low = c.where(hasBoth, start, low);
  high = c.where(hasBoth, end, high);
  return hasBoth;
}

void ParameterChoice::chooseScale(bool powerOfTwo) {
  constexpr float kFallback = 0.1F, kLeast = 6.1e-5F;
  Type f32 = getDType(low);
  Value end = toDouble(high);
  Value range = c.apply<SubtractOp>(end, toDouble(low));
  scale = c.cast(c.apply<DivideOp>(range, greatest), f32);
  scale = c.where(c.create<IsFiniteOp>(c.apply<DivideOp>(1.0, scale)), scale,
                  kFallback);
  if (powerOfTwo) {
    constexpr int32_t kFraction = (1 << 23) - 1;
    Value bits = c.create<BitcastOp>(scale, c.getBuilder().getI32Type());
    bits = c.apply<BitwiseAndOp>(c.apply<AddOp>(bits, kFraction), ~kFraction);
    scale = c.create<BitcastOp>(bits, f32);
  }

  // Too small a scale is raised, and the range stretched to match.
  float leastRange = static_cast<float>(greatest) * kLeast;
  Value factor = c.apply<DivideOp>(kLeast, scale);
  Value startsAtZero = c.compare(Predicate::EQ, low, 0.0);
  Value endsAtZero = c.compare(Predicate::EQ, high, 0.0);
  Value stretchedLow =
      c.where(endsAtZero, -leastRange, c.apply<MultiplyOp>(low, factor));
  stretchedLow = c.where(startsAtZero, low, stretchedLow);
  Value stretchedHigh =
      c.where(startsAtZero, leastRange, c.apply<MultiplyOp>(high, factor));

  Value isSmall = c.compare(Predicate::LT, scale, kLeast);
  low = c.where(isSmall, stretchedLow, low);
  high = c.where(isSmall, stretchedHigh, high);
  scale = c.where(isSmall, kLeast, scale);
}

Value ParameterChoice::chooseZeroPoint() {
  Value step = toDouble(scale);
  Value fromLow = c.apply<NegativeOp>(c.apply<DivideOp>(toDouble(low), step));
  Value stepsAbove = c.apply<DivideOp>(toDouble(high), step);
  Value lowIsCloser =
      c.compare(Predicate::LT, fromLow, c.apply<AddOp>(stepsAbove, greatest));
  Value zeroPoint = c.apply<RoundOp>(
      c.where(lowIsCloser, fromLow, c.apply<SubtractOp>(greatest, stepsAbove)));
  zeroPoint = c.apply<ClipOp>(zeroPoint, 0.0, greatest);
  return c.cast(zeroPoint, c.getBuilder().getI32Type());
}

SmallVector<Value> ChooseQParamsOp::decompose(Composer &c) {
  ParameterChoice choice(
      c, getX(),
      getOtherAxes(getRank(getX()), getParameterAxes(getX(), getAxis())),
      getPrecision());
  Value isCentered = getSymmetric() ? choice.makeSymmetric() : Value();
  choice.chooseScale(getPowerOfTwo());
  Value zeroPoint = choice.chooseZeroPoint();
  double middle = 1 << (getPrecision() - 1);
  if (isCentered)
    zeroPoint = c.where(isCentered, middle, zeroPoint);
  if (!getQuantizedDType(getDtype(), getContext()).isUnsignedInteger())
    zeroPoint = c.apply<SubtractOp>(zeroPoint, middle);
  return {choice.scale, zeroPoint};
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

LogicalResult QuantizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Type dtype = rule.requireSameDType({op.getX(), op.getScale()});
  return inferConverted(rule, op.getOperands(), op.getAxis(),
                        getQuantizedDType(op.getDtype(), dtype.getContext()));
}

SmallVector<Value> QuantizeOp::decompose(Composer &c) {
  bool isDNNLOWP = getMode() == "dnnlowp";
  Value x =
      isDNNLOWP ? c.cast(getX(), c.getBuilder().getF32Type()) : c.widen(getX());
  Value scale = c.cast(getScale(), getDType(x));
  auto spread = [&](Value parameter) {
    return c.broadcastLike(parameter, getParameterAxes(x, getAxis()), x);
  };
  Value zeroPoint = spread(c.cast(getZeroPoint(), getDType(x)));
  Type dtype = getDType(getQ());

  if (!isDNNLOWP) {
    Value level = c.apply<RoundOp>(c.apply<DivideOp>(x, spread(scale)));
    level = c.where(c.create<IsNanOp>(level), 0.0, level);
    return {c.cast(c.apply<AddOp>(level, zeroPoint), dtype)};
  }
  // Floats near this number are one apart, so adding it rounds the level and
  // leaves it in the low bits.
  constexpr double kShifter = 0x1.8p23;
  double least = kShifter - (dtype.isUnsignedInteger() ? 0 : 128);
  double most = least + 255;
  Value inverse = spread(c.apply<DivideOp>(1.0, scale));
  Value level = c.apply<AddOp>(c.apply<FmaOp>(x, inverse, zeroPoint), kShifter);
  level = c.where(c.compare(Predicate::LT, level, most), level, most);
  level = c.where(c.compare(Predicate::GT, level, least), level, least);
  return {
      c.cast(c.create<BitcastOp>(level, c.getBuilder().getI32Type()), dtype)};
}

LogicalResult DequantizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferConverted(rule, op.getOperands(), op.getAxis(),
                        getDType(op.getScale()));
}

SmallVector<Value> DequantizeOp::decompose(Composer &c) {
  SmallVector<int64_t, 1> axes = getParameterAxes(getQ(), getAxis());
  Value q = c.cast(getQ(), getDType(getZeroPoint()));
  Value steps =
      c.apply<SubtractOp>(q, c.broadcastLike(getZeroPoint(), axes, q));
  Value scale = c.broadcastLike(c.widen(getScale()), axes, q);
  Value x = c.apply<MultiplyOp>(scale, c.cast(steps, getDType(scale)));
  return {c.cast(x, getDType(getScale()))};
}

LogicalResult FakeQuantizeOp::inferShapes(ShapeRule &rule, Adaptor op) {
  return inferConverted(rule, op.getOperands(), op.getAxis(),
                        rule.requireSameDType({op.getX(), op.getScale()}));
}

SmallVector<int64_t, 1> FakeQuantizeOp::getParameterAxes() {
  return ::getParameterAxes(getX(), getAxis());
}

SmallVector<Value> FakeQuantizeOp::decompose(Composer &c) {
  Value q = c.create<QuantizeOp>(getX(), getScale(), getZeroPoint(),
                                 getDtypeAttr(), getAxisAttr(), getMode());
  return {c.create<DequantizeOp>(q, getScale(), getZeroPoint(), getAxisAttr())};
}
