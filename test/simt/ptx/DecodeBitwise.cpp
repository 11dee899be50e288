//===- DecodeBitwise.cpp - Logic, shifts and bit fields -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/ptx/Decode.h"
#include "simt/ptx/Lanewise.h"

using namespace tazza::simt;

template <typename T>
static constexpr uint32_t kBits = 8 * sizeof(T);

/// The lowest `count` bits, or all if T has no more.
template <typename T>
static T getLowBits(uint32_t count) {
  return count >= kBits<T> ? ~T(0) : (T(1) << count) - 1;
}

static Operation getShiftLeft(Type type) {
  return select(kWords, getWord(type), []<typename T>() {
    return lanewise<T, T, uint32_t>(
        [](T a, uint32_t count) { return count < kBits<T> ? a << count : 0; });
  });
}

static Operation getShiftRight(Type type) {
  return select(kIntegers, type, []<typename T>() {
    return lanewise<T, T, uint32_t>([](T a, uint32_t count) {
      if constexpr (std::is_signed_v<T>)
        return a >> std::min(count, kBits<T> - 1);
      else
        return count < kBits<T> ? a >> count : 0;
    });
  });
}

static Slot shiftFunnel(Statement &statement, KernelBuilder &builder) {
  std::optional<int> isRight = statement.takeOneOf({"l", "r"});
  std::optional<int> clamps = statement.takeOneOf({"wrap", "clamp"});
  if (!isRight || !clamps || !statement.take("b32"))
    rejectAsUnknown();
  std::vector<Slot> sources = statement.getSources(3);
  Slot count = builder.compute(
      lanewise<uint32_t, uint32_t, uint32_t>([](uint32_t a, uint32_t clamps) {
        return clamps ? std::min(a, 32u) : a % 32;
      }),
      {sources[2], builder.getConstant(*clamps)});
  Slot both = builder.pack({sources[0], sources[1]}, 32);
  Type wide = {Type::Unsigned, 64};
  if (*isRight)
    return builder.compute(getShiftRight(wide), {both, count});
  return builder.unpack(builder.compute(getShiftLeft(wide), {both, count}), 1,
                        32);
}

static Operation getFieldExtract(Type type) {
  TypeList<int32_t, uint32_t, int64_t, uint64_t> types;
  return select(types, type, []<typename T>() {
    return lanewise<T, T, uint8_t, uint8_t>([](T a, uint32_t start,
                                               uint32_t size) {
      using Bits = std::make_unsigned_t<T>;
      // A signed shift repeats the top bit for a field that reaches past it.
      Bits shifted = start < kBits<T> || std::is_signed_v<T>
                         ? a >> std::min(start, kBits<T> - 1)
                         : 0;
      Bits mask = getLowBits<Bits>(size);
      bool isNegative = std::is_signed_v<T> && (shifted & (mask ^ mask >> 1));
      return isNegative ? shifted | ~mask : shifted & mask;
    });
  });
}

static Operation getFieldInsert(Type type) {
  return select(kWords, type, []<typename T>() {
    return lanewise<T, T, T, uint8_t, uint8_t>(
        [](T field, T base, uint32_t start, uint32_t size) {
          if (start >= kBits<T>)
            return base;
          T mask = getLowBits<T>(size) << start;
          return (base & ~mask) | (field << start & mask);
        });
  });
}

static Slot permuteBytes(Statement &statement, KernelBuilder &builder) {
  if (!statement.take("b32"))
    rejectAsUnknown();
  std::vector<Slot> sources = statement.getSources(3);
  // A named mode is a choice among four selectors.
  constexpr uint64_t kSelectors[] = {
      0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
      0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  if (std::optional<int> mode =
          statement.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}))
    sources[2] = builder.compute(
        lanewise<uint32_t, uint64_t, uint32_t>(
            [](uint64_t table, uint32_t c) { return table >> c % 4 * 16; }),
        {builder.getConstant(kSelectors[*mode]), sources[2]});

  auto permute = [](uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i, selector >>= 4) {
      uint32_t byte = (selector & 4 ? b : a) >> selector % 4 * 8 & 0xFF;
      result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << i * 8;
    }
    return result;
  };
  return builder.compute(
      lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(permute), sources);
}

static Operation getTruthTable() {
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
        uint32_t result = 0;
        for (int row = 0; row < 8; ++row)
          if (table >> row & 1)
            result |=
                (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        return result;
      });
}

template <typename T>
static T reverseBits(T value) {
  T result = 0;
  for (uint32_t i = 0; i < kBits<T>; ++i, value >>= 1)
    result = result << 1 | (value & 1);
  return result;
}

static std::optional<Slot> computeBitwise(Statement &statement,
                                          KernelBuilder &builder) {
  auto apply = [&](int arity, Operation operation) {
    return builder.compute(operation, statement.getSources(arity));
  };
  auto unary = [&](auto function) {
    return apply(1,
                 uniform<1>(kWords, getWord(statement.takeType()), function));
  };
  auto binary = [&](auto function) {
    return apply(2,
                 uniform<2>(kWords, getWord(statement.takeType()), function));
  };
  std::string_view name = statement.opcode;
  if (name == "and")
    return binary([](auto a, auto b) { return a & b; });
  if (name == "or")
    return binary([](auto a, auto b) { return a | b; });
  if (name == "xor")
    return binary([](auto a, auto b) { return a ^ b; });
  if (name == "not")
    return unary([](auto a) { return ~a; });
  if (name == "clz")
    return unary([](auto a) { return std::countl_zero(a); });
  if (name == "popc")
    return unary([](auto a) { return std::popcount(a); });
  if (name == "brev")
    return unary([](auto a) { return reverseBits(a); });
  if (name == "shl")
    return apply(2, getShiftLeft(statement.takeType()));
  if (name == "shr")
    return apply(2, getShiftRight(statement.takeType()));
  if (name == "bfe")
    return apply(3, getFieldExtract(statement.takeType()));
  if (name == "bfi")
    return apply(4, getFieldInsert(statement.takeType()));
  if (name == "lop3" && statement.take("b32"))
    return apply(4, getTruthTable());
  if (name == "shf")
    return shiftFunnel(statement, builder);
  if (name == "prmt")
    return permuteBytes(statement, builder);
  return std::nullopt;
}

bool tazza::simt::decodeBitwise(Statement &statement, KernelBuilder &builder) {
  std::optional<Slot> result = computeBitwise(statement, builder);
  if (result)
    builder.assign(statement.getValue(0), *result);
  return result.has_value();
}
