//===- SortKeys.cpp - Integers in the order of a sort ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The keys of floats come from their bits alone, so a CPU that treats
// subnormals as zeros sorts them all the same.

#include "Codegen/Common/SortKeys.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tazza;

Value tazza::createIntegerLike(ImplicitLocOpBuilder &b, Value like,
                               const APInt &number) {
  return createScalarOrSplatConstant(b, b.getLoc(), like.getType(), number);
}

static unsigned getElementBits(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

static Value castBits(ImplicitLocOpBuilder &b, Value value, Type element) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  Type type = shaped ? shaped.clone(element) : element;
  return type == value.getType() ? value
                                 : arith::BitcastOp::create(b, type, value);
}

Value tazza::convertToBits(ImplicitLocOpBuilder &b, Value elements) {
  return castBits(b, elements, b.getIntegerType(getElementBits(elements)));
}

static Value invertKeys(ImplicitLocOpBuilder &b, Value keys) {
  return arith::XOrIOp::create(
      b, keys,
      createIntegerLike(b, keys, APInt::getAllOnes(getElementBits(keys))));
}

/// Turns a sign and a magnitude into two's complement, or back.
static Value swapNegatives(ImplicitLocOpBuilder &b, Value bits) {
  unsigned width = getElementBits(bits);
  Value isNegative =
      arith::CmpIOp::create(b, arith::CmpIPredicate::slt, bits,
                            createIntegerLike(b, bits, APInt::getZero(width)));
  Value sign = createIntegerLike(b, bits, APInt::getSignMask(width));
  return arith::SelectOp::create(b, isNegative,
                                 arith::SubIOp::create(b, sign, bits), bits);
}

Value tazza::encodeSortKeys(ImplicitLocOpBuilder &b, Value elements,
                            bool descending) {
  Value keys = convertToBits(b, elements);
  if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(elements))) {
    APInt nan = APFloat::getQNaN(type.getFloatSemantics()).bitcastToAPInt();
    Value isNaN =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, elements, elements);
    Value greatest = createIntegerLike(b, keys, nan);
    keys = arith::SelectOp::create(b, isNaN, greatest, swapNegatives(b, keys));
  }
  return descending ? invertKeys(b, keys) : keys;
}

Value tazza::decodeSortKeys(ImplicitLocOpBuilder &b, Value keys, Type dtype,
                            bool descending) {
  if (descending)
    keys = invertKeys(b, keys);
  return isa<FloatType>(dtype) ? castBits(b, swapNegatives(b, keys), dtype)
                               : keys;
}
