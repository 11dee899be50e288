//===- DecodeInteger.cpp - Integer arithmetic -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/ptx/Decode.h"
#include "simt/ptx/Lanewise.h"

using namespace tazza::simt;

/// Holds any product of two Ts.
template <typename T>
using Product = std::conditional_t<
    std::is_signed_v<T>, std::conditional_t<sizeof(T) == 8, __int128, int64_t>,
    std::conditional_t<sizeof(T) == 8, unsigned __int128, uint64_t>>;

template <typename T>
static T negateWrapping(T value) {
  return 0 - static_cast<std::make_unsigned_t<T>>(value);
}

static Operation getSum(Type type, bool isDifference = false) {
  if (isDifference)
    return uniform<2>(kWords, getWord(type),
                      [](auto a, auto b) { return a - b; });
  return uniform<2>(kWords, getWord(type),
                    [](auto a, auto b) { return a + b; });
}

/// Adds or subtracts, as the statement's .sat, .cc and carry-in ask.
static Slot accumulate(Statement &statement, KernelBuilder &builder, Type type,
                       Slot lhs, Slot rhs) {
  bool isDifference = statement.opcode.starts_with("sub");
  if (type == Type{Type::Signed, 32} && statement.take("sat")) {
    Slot exact =
        builder.compute(getSum({Type::Signed, 64}, isDifference),
                        {builder.extend(lhs, type), builder.extend(rhs, type)});
    return builder.compute(lanewise<int32_t, int64_t>([](int64_t a) {
                             return std::min<int64_t>(
                                 std::max<int64_t>(a, INT32_MIN), INT32_MAX);
                           }),
                           {exact});
  }

  Operation sum = getSum(type, isDifference);
  Slot result = builder.compute(sum, {lhs, rhs});
  bool takesCarry = statement.opcode.ends_with('c');
  Slot carry = takesCarry ? builder.getCarry() : builder.getConstant(0);
  if (takesCarry)
    result = builder.compute(sum, {result, carry});
  if (statement.take("cc")) {
    // A sum wrapped if it fell below its left operand, and a difference if it
    // rose above. With a carry in, so did one that came back to it.
    Operation hasWrapped = select(kWords, getWord(type), []<typename T>() {
      return lanewise<uint64_t, T, T, uint32_t>(
          [](T a, T b, uint32_t carry) { return carry ? a <= b : a < b; });
    });
    Slot carryOut = isDifference
                        ? builder.compute(hasWrapped, {lhs, result, carry})
                        : builder.compute(hasWrapped, {result, lhs, carry});
    builder.assign({builder.getCarry(), 64}, carryOut);
  }
  return result;
}

/// Sets `type` to that of the product.
static Operation takeProduct(Statement &statement, Type &type) {
  if (statement.take("lo"))
    return uniform<2>(kWords, getWord(type),
                      [](auto a, auto b) { return a * b; });
  if (statement.take("hi"))
    return uniform<2>(kIntegers, type, []<typename T>(T a, T b) {
      return Product<T>(a) * b >> 8 * sizeof(T);
    });
  if (!statement.take("wide"))
    rejectAsUnknown();
  Operation product = select(TypeList<int16_t, uint16_t, int32_t, uint32_t>(),
                             type, []<typename T>() {
                               return lanewise<uint64_t, T, T>(
                                   [](T a, T b) { return Product<T>(a) * b; });
                             });
  type.bits *= 2;
  return product;
}

/// Nothing traps on a GPU. A zero divisor gives all ones.
static Operation getDivision(Type type, bool isRemainder) {
  if (isRemainder)
    return uniform<2>(kIntegers, type, []<typename T>(T a, T b) -> T {
      return b == 0 ? -1 : std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
    });
  return uniform<2>(kIntegers, type, []<typename T>(T a, T b) -> T {
    if (std::is_signed_v<T> && b == T(-1))
      return negateWrapping(a);
    return b == 0 ? -1 : a / b;
  });
}

static std::optional<Slot> computeInteger(Statement &statement,
                                          KernelBuilder &builder) {
  std::string_view name = statement.opcode;
  if (name == "mul") {
    Type type = statement.takeType();
    return builder.compute(takeProduct(statement, type),
                           statement.getSources(2));
  }
  if (name == "mad" || name == "madc") {
    Type type = statement.takeType();
    std::vector<Slot> sources = statement.getSources(3);
    Slot product =
        builder.compute(takeProduct(statement, type), {sources[0], sources[1]});
    return accumulate(statement, builder, type, product, sources[2]);
  }
  if (name == "add" || name == "addc" || name == "sub" || name == "subc") {
    Type type = statement.takeType();
    return builder.forEachElement(
        type, statement.getSources(2), [&](const std::vector<Slot> &sources) {
          return accumulate(statement, builder, type, sources[0], sources[1]);
        });
  }
  if (name == "div" || name == "rem")
    return builder.compute(getDivision(statement.takeType(), name == "rem"),
                           statement.getSources(2));
  if (name == "min" || name == "max") {
    Type type = statement.takeType();
    Operation extremum =
        name == "min" ? uniform<2>(kIntegers, type,
                                   [](auto a, auto b) { return a < b ? a : b; })
                      : uniform<2>(kIntegers, type, [](auto a, auto b) {
                          return a < b ? b : a;
                        });
    return builder.forEachElement(type, statement.getSources(2),
                                  [&](const std::vector<Slot> &sources) {
                                    return builder.compute(extremum, sources);
                                  });
  }
  if (name == "neg")
    return builder.compute(
        getSum(statement.takeType(), /*isDifference=*/true),
        {builder.getConstant(0), statement.getSources(1)[0]});
  if (name == "abs")
    return builder.compute(
        uniform<1>(TypeList<int16_t, int32_t, int64_t>(), statement.takeType(),
                   [](auto a) { return a < 0 ? negateWrapping(a) : a; }),
        statement.getSources(1));
  return std::nullopt;
}

bool tazza::simt::decodeIntegerArithmetic(Statement &statement,
                                          KernelBuilder &builder) {
  std::optional<Slot> result = computeInteger(statement, builder);
  if (result)
    builder.assign(statement.getValue(0), *result);
  return result.has_value();
}
