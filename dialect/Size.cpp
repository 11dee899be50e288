//===- Size.cpp - Sizes that are constants or values ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Size.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tazza;

Size::Size(Value value) {
  APInt bits;
  if (value && matchPattern(value, m_ConstantInt(&bits)))
    constant = bits.getBitWidth() == 1 ? bits.isOne() : bits.getSExtValue();
  else
    this->value = value;
}

SmallVector<int64_t> tazza::getStaticSizes(ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes, [](Size size) { return size.getStatic(); });
}

SmallVector<Value> tazza::getDynamicSizes(ArrayRef<Size> sizes) {
  SmallVector<Value> values;
  for (Size size : sizes)
    if (size.getValue())
      values.push_back(size.getValue());
  return values;
}

Shape tazza::selectAxes(ArrayRef<Size> shape, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector<4>(axes,
                                [&](int64_t axis) { return shape[axis]; });
}

Shape tazza::getMixedSizes(ArrayRef<int64_t> staticSizes,
                           ValueRange dynamicSizes) {
  Shape sizes;
  auto next = dynamicSizes.begin();
  for (int64_t size : staticSizes) {
    if (ShapedType::isStatic(size))
      sizes.push_back(size);
    else
      sizes.push_back(next == dynamicSizes.end() ? Size() : Size(*next++));
  }
  return sizes;
}

static APInt toBits(int64_t value) {
  return APInt(64, value, /*isSigned=*/true);
}

template <typename OpTy>
Size SizeBuilder::apply(Size lhs, Size rhs,
                        function_ref<int64_t(int64_t, int64_t)> fold) {
  std::optional<int64_t> left = lhs.getConstant(), right = rhs.getConstant();
  if (left && right)
    return fold(*left, *right);
  if (!builder)
    return {};
  Value leftValue = materialize(lhs);
  return builder->createOrFold<OpTy>(leftValue, materialize(rhs));
}

Size SizeBuilder::add(Size lhs, Size rhs) {
  if (lhs.is(0) || rhs.is(0))
    return lhs.is(0) ? rhs : lhs;
  return apply<arith::AddIOp>(lhs, rhs, [](int64_t a, int64_t b) {
    return toBits(a).sadd_sat(toBits(b)).getSExtValue();
  });
}

Size SizeBuilder::sub(Size lhs, Size rhs) {
  if (rhs.is(0))
    return lhs;
  return apply<arith::SubIOp>(lhs, rhs, [](int64_t a, int64_t b) {
    return toBits(a).ssub_sat(toBits(b)).getSExtValue();
  });
}

Size SizeBuilder::mul(Size lhs, Size rhs) {
  if (lhs.is(0) || rhs.is(0))
    return 0;
  if (lhs.is(1) || rhs.is(1))
    return lhs.is(1) ? rhs : lhs;
  return apply<arith::MulIOp>(lhs, rhs, [](int64_t a, int64_t b) {
    return toBits(a).smul_sat(toBits(b)).getSExtValue();
  });
}

Size SizeBuilder::min(Size lhs, Size rhs) {
  return apply<arith::MinSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::min(a, b); });
}

Size SizeBuilder::max(Size lhs, Size rhs) {
  return apply<arith::MaxSIOp>(
      lhs, rhs, [](int64_t a, int64_t b) { return std::max(a, b); });
}

Size SizeBuilder::product(ArrayRef<Size> factors) {
  Size result = 1;
  for (Size factor : factors)
    result = mul(result, factor);
  return result;
}

// These fold as the ops run, unsigned. A rule goes on after a failed
// requirement, so a constant divisor may be 0.
Size SizeBuilder::div(Size lhs, Size rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  return apply<arith::DivUIOp>(lhs, rhs, [](int64_t a, int64_t b) {
    return b > 0 ? toBits(a).udiv(b).getSExtValue() : 0;
  });
}

Size SizeBuilder::rem(Size lhs, Size rhs) {
  if (lhs.is(0) || rhs.is(1))
    return 0;
  return apply<arith::RemUIOp>(lhs, rhs, [](int64_t a, int64_t b) {
    return b > 0 ? int64_t(toBits(a).urem(b)) : 0;
  });
}

Size SizeBuilder::ceilDiv(Size lhs, Size rhs) {
  return div(add(lhs, sub(rhs, 1)), rhs);
}

Size SizeBuilder::compare(arith::CmpIPredicate predicate, Size lhs, Size rhs) {
  if (lhs == rhs)
    lhs = rhs = 0;
  std::optional<int64_t> left = lhs.getConstant(), right = rhs.getConstant();
  if (left && right)
    return arith::applyCmpPredicate(predicate, toBits(*left), toBits(*right));
  if (!builder)
    return {};
  Value leftValue = materialize(lhs);
  return builder->createOrFold<arith::CmpIOp>(predicate, leftValue,
                                              materialize(rhs));
}

Size SizeBuilder::equal(Size lhs, Size rhs) {
  return compare(arith::CmpIPredicate::eq, lhs, rhs);
}

Size SizeBuilder::less(Size lhs, Size rhs) {
  return compare(arith::CmpIPredicate::slt, lhs, rhs);
}

Size SizeBuilder::lessEqual(Size lhs, Size rhs) {
  return compare(arith::CmpIPredicate::sle, lhs, rhs);
}

Size SizeBuilder::both(Size lhs, Size rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  if (rhs.is(0) || lhs.is(1))
    return rhs;
  return apply<arith::AndIOp>(lhs, rhs, std::bit_and<int64_t>());
}

Size SizeBuilder::either(Size lhs, Size rhs) {
  if (lhs.is(1) || rhs.is(0))
    return lhs;
  if (rhs.is(1) || lhs.is(0))
    return rhs;
  return apply<arith::OrIOp>(lhs, rhs, std::bit_or<int64_t>());
}

Size SizeBuilder::select(Size condition, Size onTrue, Size onFalse) {
  if (condition.getConstant())
    return condition.is(0) ? onFalse : onTrue;
  if (!builder)
    return {};
  SmallVector<Value> choices = materialize({onTrue, onFalse});
  return builder->createOrFold<arith::SelectOp>(condition.getValue(),
                                                choices[0], choices[1]);
}

Size SizeBuilder::linearize(ArrayRef<Size> indices, ArrayRef<Size> shape) {
  Size offset = 0;
  for (auto [index, size] : llvm::zip_equal(indices, shape))
    offset = add(mul(offset, size), index);
  return offset;
}

Shape SizeBuilder::delinearize(Size offset, ArrayRef<Size> shape) {
  Shape indices(shape.size(), 0);
  const Size *first =
      llvm::find_if(shape, [](Size size) { return !size.is(1); });
  if (first == shape.end())
    return indices;
  size_t outermost = first - shape.begin();
  for (size_t axis = shape.size() - 1; axis > outermost; --axis) {
    Size divisor = max(shape[axis], 1);
    indices[axis] = rem(offset, divisor);
    offset = div(offset, divisor);
  }
  indices[outermost] = offset;
  return indices;
}

Value SizeBuilder::materialize(Size size) {
  if (Value value = size.getValue())
    return value;
  return arith::ConstantIndexOp::create(*builder, size.getStatic());
}

SmallVector<Value> SizeBuilder::materialize(ArrayRef<Size> sizes) {
  return llvm::map_to_vector(sizes,
                             [&](Size size) { return materialize(size); });
}

Value SizeBuilder::materializeCondition(Size condition) {
  if (Value value = condition.getValue())
    return value;
  return arith::ConstantIntOp::create(*builder, !condition.is(0), /*width=*/1);
}
