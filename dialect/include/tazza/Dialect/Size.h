//===- Size.h - Sizes that are constants or values --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SIZE_H
#define TAZZA_DIALECT_SIZE_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

#include <optional>

namespace mlir::tazza {

/// A size, an index or a condition on them: a constant, a value, or unknown.
class Size {
public:
  Size() = default;
  Size(int64_t constant) : constant(constant) {}
  Size(Value value);

  bool isKnown() const { return value || constant; }
  bool is(int64_t other) const { return constant == other; }
  std::optional<int64_t> getConstant() const { return constant; }
  /// Null unless the size is known only at run time.
  Value getValue() const { return value; }
  /// The size as it stands in a shaped type.
  int64_t getStatic() const { return constant.value_or(ShapedType::kDynamic); }

  /// Whether the two are known to be the same.
  bool operator==(const Size &other) const {
    return isKnown() && value == other.value && constant == other.constant;
  }

private:
  std::optional<int64_t> constant;
  Value value;
};

using Shape = SmallVector<Size, 4>;

SmallVector<int64_t> getStaticSizes(ArrayRef<Size> sizes);
SmallVector<Value> getDynamicSizes(ArrayRef<Size> sizes);

Shape selectAxes(ArrayRef<Size> shape, ArrayRef<int64_t> axes);

/// Merges the two halves of an op's size list. Dynamic sizes that have no value
/// are unknown.
Shape getMixedSizes(ArrayRef<int64_t> staticSizes, ValueRange dynamicSizes);

/// The sizes that an op lists for its result.
template <typename OpTy>
Shape getListedShape(OpTy op) {
  return getMixedSizes(op.getStaticSizes(), op.getSizes());
}

/// Arithmetic on sizes, which folds what it can and builds the rest. Without a
/// builder, the rest is unknown. Constants saturate where they would overflow.
class SizeBuilder {
public:
  SizeBuilder() = default;
  explicit SizeBuilder(ImplicitLocOpBuilder &builder) : builder(&builder) {}

  Size add(Size lhs, Size rhs);
  Size sub(Size lhs, Size rhs);
  Size mul(Size lhs, Size rhs);
  Size min(Size lhs, Size rhs);
  Size max(Size lhs, Size rhs);
  Size product(ArrayRef<Size> factors);

  /// These three take a `lhs` that is not negative and a positive `rhs`.
  Size div(Size lhs, Size rhs);
  Size rem(Size lhs, Size rhs);
  Size ceilDiv(Size lhs, Size rhs);

  Size equal(Size lhs, Size rhs);
  Size less(Size lhs, Size rhs);
  Size lessEqual(Size lhs, Size rhs);
  Size both(Size lhs, Size rhs);
  Size either(Size lhs, Size rhs);
  Size select(Size condition, Size onTrue, Size onFalse);

  /// The row-major offset of `indices` within `shape`.
  Size linearize(ArrayRef<Size> indices, ArrayRef<Size> shape);
  /// The inverse of linearize. An empty shape gives no division by zero.
  Shape delinearize(Size offset, ArrayRef<Size> shape);

  Value materialize(Size size);
  SmallVector<Value> materialize(ArrayRef<Size> sizes);
  Value materializeCondition(Size condition);

protected:
  ImplicitLocOpBuilder *builder = nullptr;

private:
  template <typename OpTy>
  Size apply(Size lhs, Size rhs, function_ref<int64_t(int64_t, int64_t)> fold);
  Size compare(arith::CmpIPredicate predicate, Size lhs, Size rhs);
};

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_SIZE_H
