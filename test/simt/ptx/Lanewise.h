//===- Lanewise.h - Scalar functions over whole warps -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_SIMT_PTX_LANEWISE_H
#define TAZZA_TEST_SIMT_PTX_LANEWISE_H

#include "simt/ptx/Statement.h"

#include <cmath>
#include <type_traits>
#include <utility>

namespace tazza::simt {

/// A float of 16 bits. Arithmetic on it is done in double, whose own rounding
/// is too fine to change the result of one basic operation.
template <int FractionBits>
struct Half {
  static constexpr int kMaxExponent = (1 << (14 - FractionBits)) - 1;
  static constexpr int kMinExponent = 1 - kMaxExponent;
  static constexpr int kShift = 52 - FractionBits;
  static constexpr uint64_t kInfinity = 0x7FFF >> FractionBits << FractionBits;

  static constexpr double getPowerOfTwo(int64_t exponent) {
    return std::bit_cast<double>((exponent + 1023) << 52);
  }

  static double widen(uint64_t bits) {
    uint64_t magnitude = bits & 0x7FFF;
    uint64_t sign = (bits & 0x8000) << 48;
    if (magnitude >= kInfinity)
      return std::bit_cast<double>(sign | 0x7FFull << 52 | magnitude << kShift);
    return std::bit_cast<double>(sign | magnitude << kShift) *
           getPowerOfTwo(1022 + kMinExponent);
  }

  /// Has the host round, and overflow, in its current mode.
  static uint32_t narrow(double value) {
    int64_t exponent = (std::bit_cast<int64_t>(value) >> 52 & 0x7FF) - 1023;
    exponent = std::min<int64_t>(std::max<int64_t>(exponent, kMinExponent),
                                 kMaxExponent);
    double offset = std::copysign(getPowerOfTwo(exponent + kShift), value);
    double atTop =
        (value + offset - offset) * getPowerOfTwo(1023 - kMaxExponent);
    double atBottom = std::abs(atTop) * getPowerOfTwo(kMaxExponent - 1023) *
                      getPowerOfTwo(-1022 - kMinExponent);
    uint64_t magnitude =
        std::min(std::bit_cast<uint64_t>(atBottom) >> kShift, kInfinity);
    return std::isnan(value) ? 0x7FFF : magnitude | std::signbit(value) << 15;
  }
};
using Float16 = Half<10>;
using BFloat16 = Half<7>;

template <typename T>
auto readLane(const Column &column, int lane) {
  if constexpr (std::is_class_v<T>)
    return T::widen(column.low[lane]);
  else if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(column.low[lane]);
  else if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(column.get(lane));
  else
    return static_cast<T>(column.low[lane]);
}

/// As on a GPU, only a double keeps the sign and payload of a NaN.
template <typename T>
void writeLane(Column &column, int lane, auto value) {
  if constexpr (std::is_class_v<T>)
    column.low[lane] = T::narrow(value);
  else if constexpr (std::is_same_v<T, float>)
    column.low[lane] = std::isnan(value)
                           ? 0x7FFF'FFFF
                           : std::bit_cast<uint32_t>(static_cast<T>(value));
  else if constexpr (sizeof(T) == 8)
    column.set(lane, std::bit_cast<uint64_t>(static_cast<T>(value)));
  else
    column.low[lane] = static_cast<uint32_t>(+static_cast<T>(value));
}

template <typename Function, typename Result, typename... Sources>
struct Lanewise {
  static void apply(Column &__restrict result, const Column *const *sources) {
    applyTo(result, sources, std::index_sequence_for<Sources...>());
  }

  template <size_t... Index>
  static void applyTo(Column &__restrict result, const Column *const *sources,
                      std::index_sequence<Index...>) {
    for (int lane = 0; lane < kWarpSize; ++lane)
      writeLane<Result>(
          result, lane,
          Function()(readLane<Sources>(*sources[Index], lane)...));
  }
};

/// Turns a lambda that captures nothing into an operation. It also runs on idle
/// lanes, so it must be defined for all values.
template <typename Result, typename... Sources, typename Function>
Operation lanewise(Function) {
  return {Lanewise<Function, Result, Sources...>::apply, sizeof(Result) == 8};
}

template <typename... Members>
struct TypeList {};
inline constexpr TypeList<Float16, BFloat16, float, double> kFloats;
inline constexpr TypeList<int16_t, uint16_t, int32_t, uint32_t, int64_t,
                          uint64_t>
    kIntegers;
inline constexpr TypeList<uint32_t, uint64_t> kWords;

template <typename T>
constexpr Type getType() {
  if constexpr (std::is_class_v<T>)
    return {std::is_same_v<T, Float16> ? Type::Float : Type::BFloat, 16};
  else if constexpr (std::is_floating_point_v<T>)
    return {Type::Float, 8 * sizeof(T)};
  else
    return {std::is_signed_v<T> ? Type::Signed : Type::Unsigned, 8 * sizeof(T)};
}

/// The one of kWords that serves where signs and excess bits do not matter.
inline Type getWord(Type type) {
  return {Type::Unsigned, type.bits == 64 ? 64 : 32};
}

/// Returns `make<T>()`, for the member T that stands for the elements of
/// `type`.
template <typename... Members, typename Make>
Operation select(TypeList<Members...>, Type type, Make make) {
  type.isPair = false;
  Operation operation;
  ((type == getType<Members>()
        ? void(operation = make.template operator()<Members>())
        : void()),
   ...);
  if (!operation.apply)
    rejectAsUnknown();
  return operation;
}

/// An operation whose sources and result all have one type.
template <int Arity, typename List, typename Function>
Operation uniform(List list, Type type, Function) {
  return select(list, type, []<typename T>() {
    if constexpr (Arity == 1)
      return lanewise<T, T>(Function());
    else if constexpr (Arity == 2)
      return lanewise<T, T, T>(Function());
    else
      return lanewise<T, T, T, T>(Function());
  });
}

} // namespace tazza::simt

#endif // TAZZA_TEST_SIMT_PTX_LANEWISE_H
