//===- DecodeConversion.cpp - Conversions and comparisons -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A conversion passes through a double or a 64-bit integer, which is exact.

#include "simt/ptx/Decode.h"
#include "simt/ptx/Lanewise.h"

using namespace tazza::simt;

static constexpr Type kFloat32 = getType<float>();
static constexpr Type kFloat64 = getType<double>();

//===----------------------------------------------------------------------===//
// cvt
//===----------------------------------------------------------------------===//

static int64_t getLeast(Type type) {
  return type.kind == Type::Signed ? INT64_MIN >> (64 - type.bits) : 0;
}

static uint64_t getGreatest(Type type) {
  return UINT64_MAX >> (64 - type.bits + (type.kind == Type::Signed));
}

/// Keeps the leading bits, and in the last of them whether any others are set.
/// A narrower format then rounds as it would have from the integer.
template <typename T>
static double roundToOdd(T value) {
  uint64_t magnitude = value > 0 ? value : 0 - static_cast<uint64_t>(value);
  constexpr uint64_t kLost = 0x7FF;
  if (magnitude >> 53 != 0)
    magnitude = (magnitude | ((magnitude & kLost) + kLost)) & ~kLost;
  return std::copysign(static_cast<double>(magnitude),
                       std::cmp_less(value, 0) ? -1 : 1);
}

namespace {
class Conversion {
public:
  Conversion(Statement &statement, KernelBuilder &builder)
      : to(statement.takeType()), from(statement.takeType()), builder(builder),
        rounding(statement.takeRounding().value_or(FE_TONEAREST)),
        integralRounding(statement.takeOneOf({"rni", "rzi", "rmi", "rpi"})),
        flushes(statement.take("ftz")), saturates(statement.take("sat")) {}

  /// An integer result fills all 64 bits, as its register may be that wide.
  Slot apply(Slot value);

  const Type to, from;

private:
  Slot betweenIntegers(Slot value);
  Slot integerToFloat(Slot value);
  Slot floatToDouble(Slot value);
  Slot doubleToInteger(Slot value);
  Slot doubleToFloat(Slot value);

  KernelBuilder &builder;
  int rounding;
  std::optional<int> integralRounding;
  bool flushes, saturates;
};
} // namespace

Slot Conversion::apply(Slot value) {
  if (!to.isFloat())
    return from.isFloat() ? doubleToInteger(floatToDouble(value))
                          : betweenIntegers(value);
  value = from.isFloat() ? doubleToFloat(floatToDouble(value))
                         : integerToFloat(value);
  if (flushes && to == kFloat32)
    value = flushDenormal(builder, value, to);
  return saturates ? clampToUnit(builder, value, to) : value;
}

Slot Conversion::betweenIntegers(Slot value) {
  if (saturates || to.bits > from.bits)
    value = builder.extend(value, from);
  if (!saturates)
    return builder.extend(value, to);
  auto clamp = [](auto a, int64_t least, uint64_t greatest) -> uint64_t {
    if (std::cmp_less(a, least))
      return least;
    return std::cmp_greater(a, greatest) ? greatest : a;
  };
  return builder.compute(
      from.kind == Type::Signed
          ? lanewise<uint64_t, int64_t, int64_t, uint64_t>(clamp)
          : lanewise<uint64_t, uint64_t, int64_t, uint64_t>(clamp),
      {value, builder.getConstant(getLeast(to)),
       builder.getConstant(getGreatest(to))});
}

Slot Conversion::integerToFloat(Slot value) {
  // The host's way with unsigned numbers gives -0 for 0 when it rounds down.
  if (from.kind == Type::Unsigned && rounding == FE_DOWNWARD)
    rounding = FE_TOWARDZERO;
  auto convertFrom = [&]<typename Integer>() {
    return select(kFloats, to, []<typename T>() {
      return lanewise<T, Integer>([](Integer a) {
        if constexpr (std::is_class_v<T>)
          return roundToOdd(a);
        else
          return static_cast<T>(a);
      });
    });
  };
  Operation convert =
      select(TypeList<int64_t, uint64_t>(), {from.kind, 64}, convertFrom);
  return builder.compute(convert, {builder.extend(value, from)}, rounding);
}

Slot Conversion::floatToDouble(Slot value) {
  if (flushes && from == kFloat32)
    value = flushDenormal(builder, value, from);
  if (from != kFloat64)
    value = builder.compute(select(TypeList<Float16, BFloat16, float>(), from,
                                   []<typename T>() {
                                     return lanewise<double, T>(
                                         [](auto a) { return a; });
                                   }),
                            {value});
  if (!integralRounding)
    return value;
  Operation roundings[] = {
      lanewise<double, double>([](double a) { return std::nearbyint(a); }),
      lanewise<double, double>([](double a) { return std::trunc(a); }),
      lanewise<double, double>([](double a) { return std::floor(a); }),
      lanewise<double, double>([](double a) { return std::ceil(a); })};
  return builder.compute(roundings[*integralRounding], {value});
}

Slot Conversion::doubleToInteger(Slot value) {
  if (!integralRounding)
    rejectAsUnknown();
  // NaN gives 0 only between narrow types; otherwise it sets the top bit.
  uint64_t forNaN = 0;
  if (from == kFloat64 || to.bits == 64)
    forNaN = to.kind == Type::Signed ? getLeast(to) : getGreatest(to) / 2 + 1;
  auto saturate = [](double a, int64_t least, uint64_t greatest,
                     uint64_t forNaN) -> uint64_t {
    if (std::isnan(a))
      return forNaN;
    if (a >= static_cast<double>(greatest))
      return greatest;
    if (a <= static_cast<double>(least))
      return least;
    return a < 0 ? static_cast<int64_t>(a) : static_cast<uint64_t>(a);
  };
  return builder.compute(
      lanewise<uint64_t, double, int64_t, uint64_t, uint64_t>(saturate),
      {value, builder.getConstant(getLeast(to)),
       builder.getConstant(getGreatest(to)), builder.getConstant(forNaN)});
}

Slot Conversion::doubleToFloat(Slot value) {
  if (to == kFloat64)
    return value;
  Operation narrow =
      select(TypeList<Float16, BFloat16, float>(), to, []<typename T>() {
        return lanewise<T, double>([](double a) { return a; });
      });
  return builder.compute(narrow, {value}, rounding);
}

static void decodeConvert(Statement &statement, KernelBuilder &builder) {
  Conversion conversion(statement, builder);
  std::vector<Slot> sources =
      statement.getSources(conversion.to.isPair ? 2 : 1);
  Slot result = conversion.apply(sources[0]);
  // The first source of a pair becomes its upper half.
  if (conversion.to.isPair)
    result = builder.pack({conversion.apply(sources[1]), result}, 16);
  builder.assign(statement.getValue(0), result);
}

//===----------------------------------------------------------------------===//
// setp
//===----------------------------------------------------------------------===//

namespace {
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
} // namespace

/// Returns the outcomes that make the comparison true.
static uint32_t takeOutcomes(Statement &statement) {
  // Each name's position, plus one, is its set of outcomes.
  if (std::optional<int> position =
          statement.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                               "ltu", "equ", "leu", "gtu", "neu", "geu"}))
    return *position + 1;
  constexpr uint32_t kUnsigned[] = {Less, Less | Equal, Greater,
                                    Greater | Equal};
  if (std::optional<int> position =
          statement.takeOneOf({"lo", "ls", "hi", "hs"}))
    return kUnsigned[*position];
  rejectAsUnknown();
}

static Operation getComparison(Type type) {
  auto make = []<typename T>() {
    return lanewise<uint32_t, T, T, uint32_t>(
        [](auto a, auto b, uint32_t wanted) {
          Outcome outcome = a < b    ? Less
                            : a > b  ? Greater
                            : a == b ? Equal
                                     : Unordered;
          return (wanted & outcome) != 0;
        });
  };
  return type.isFloat() ? select(kFloats, type, make)
                        : select(kIntegers, type, make);
}

static void decodeSetPredicate(Statement &statement, KernelBuilder &builder) {
  Type type = statement.takeType();
  Slot outcomes = builder.getConstant(takeOutcomes(statement));
  bool flushes = statement.take("ftz");
  std::optional<int> logic = statement.takeOneOf({"and", "or", "xor"});
  std::vector<Slot> sources = statement.getSources(logic ? 3 : 2);

  auto getElement = [&](Slot source, int index) {
    if (type.isPair)
      source = builder.unpack(source, index, type.bits);
    return flushes ? flushDenormal(builder, source, type) : source;
  };
  auto combine = [](uint32_t a, uint32_t b, uint32_t logic) {
    return logic == 0 ? a & b : logic == 1 ? a | b : a ^ b;
  };
  // A second result is for the upper halves, or else for the opposite outcome.
  const std::vector<Value> &targets = statement.getOperand(0).values;
  std::vector<Slot> results;
  for (size_t i = 0; i < targets.size(); ++i) {
    Slot result = builder.compute(
        getComparison(type),
        {getElement(sources[0], i), getElement(sources[1], i), outcomes});
    if (i == 1 && !type.isPair)
      result = builder.negate(result);
    if (logic)
      result = builder.compute(
          lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(combine),
          {result, sources[2], builder.getConstant(*logic)});
    results.push_back(result);
  }
  if (targets.empty())
    rejectAsUnknown();
  for (size_t i = 0; i < targets.size(); ++i)
    builder.assign(targets[i], results[i]);
}

bool tazza::simt::decodeConversion(Statement &statement,
                                   KernelBuilder &builder) {
  if (statement.opcode == "cvt")
    decodeConvert(statement, builder);
  else if (statement.opcode == "setp")
    decodeSetPredicate(statement, builder);
  else
    return false;
  return true;
}
