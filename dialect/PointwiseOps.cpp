//===- PointwiseOps.cpp - Elementwise primitives --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Folding.h"

#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::tazza;

// Only scalars fold, and only through what checks on a fill's parameters are
// made of: with constant parameters, those then vanish. LLVM folds the rest.

static DenseElementsAttr getScalar(Attribute operand) {
  auto elements = dyn_cast_if_present<DenseElementsAttr>(operand);
  return elements && elements.getType().getRank() == 0 ? elements : nullptr;
}

static llvm::APSInt getInteger(DenseElementsAttr scalar) {
  Type dtype = scalar.getElementType();
  return llvm::APSInt(scalar.getSplatValue<APInt>(),
                      dtype.isUnsignedInteger() || dtype.isInteger(1));
}

OpFoldResult BitwiseAndOp::fold(FoldAdaptor adaptor) {
  DenseElementsAttr lhs = getScalar(adaptor.getLhs()),
                    rhs = getScalar(adaptor.getRhs());
  if (!lhs || !rhs)
    return {};
  return DenseElementsAttr::get(getType(), lhs.getSplatValue<APInt>() &
                                               rhs.getSplatValue<APInt>());
}

template <typename T>
static bool holds(Predicate predicate, const T &lhs, const T &rhs) {
  switch (predicate) {
  case Predicate::EQ:
    return lhs == rhs;
  case Predicate::NE:
    return lhs != rhs;
  case Predicate::LT:
    return lhs < rhs;
  case Predicate::LE:
    return lhs <= rhs;
  case Predicate::GT:
    return lhs > rhs;
  case Predicate::GE:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown predicate");
}

OpFoldResult CompareOp::fold(FoldAdaptor adaptor) {
  DenseElementsAttr lhs = getScalar(adaptor.getLhs()),
                    rhs = getScalar(adaptor.getRhs());
  if (!lhs || !rhs)
    return {};
  bool result = isa<FloatType>(lhs.getElementType())
                    ? holds(getPredicate(), lhs.getSplatValue<APFloat>(),
                            rhs.getSplatValue<APFloat>())
                    : holds(getPredicate(), getInteger(lhs), getInteger(rhs));
  return DenseElementsAttr::get(getType(), result);
}

OpFoldResult CastOp::fold(FoldAdaptor adaptor) {
  DenseElementsAttr scalar = getScalar(adaptor.getInput());
  if (!scalar || !isa<IntegerType>(scalar.getElementType()) ||
      !isa<IntegerType>(getDtype()) || getDtype().isInteger(1))
    return foldTo(*this, getInput());
  APInt bits =
      getInteger(scalar).extOrTrunc(getDtype().getIntOrFloatBitWidth());
  return DenseElementsAttr::get(getType(), bits);
}

OpFoldResult BitcastOp::fold(FoldAdaptor) { return foldTo(*this, getInput()); }

LogicalResult BitcastOp::verify() {
  Type from = getDType(getInput());
  if (from.getIntOrFloatBitWidth() != getDtype().getIntOrFloatBitWidth())
    return emitOpError("needs types of one width, not ")
           << from << " and " << getDtype();
  return success();
}
