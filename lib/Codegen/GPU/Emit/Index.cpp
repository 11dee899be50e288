//===- Index.cpp - Indices as sums of terms -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/Index.h"

#include <numeric>

namespace mlir::tazza::simt {

int64_t Index::add(int64_t lhs, int64_t rhs) {
  int64_t sum;
  hasWrapped |= llvm::AddOverflow(lhs, rhs, sum) != 0;
  return sum;
}

int64_t Index::multiply(int64_t lhs, int64_t rhs) {
  int64_t product;
  hasWrapped |= llvm::MulOverflow(lhs, rhs, product) != 0;
  return product;
}

Index Index::fromThread(Size value) {
  Index index(value.getConstant().value_or(0));
  if (value.getValue())
    index.terms.push_back({1, value.getValue()});
  return index;
}

Index Index::fromHost(Size value) {
  // A size tends to be aligned where the last index along it is not.
  Operation *op = value.getValue() ? value.getValue().getDefiningOp() : nullptr;
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    Index base = Index(1) * (Stride(1) * op->getOperand(0));
    if (std::optional<int64_t> shift = Size(op->getOperand(1)).getConstant())
      return isa<arith::AddIOp>(op) ? base + *shift : base - *shift;
  }
  return Index(1) * (Stride(1) * value);
}

Index Index::operator+(const Index &other) const {
  Index sum = *this;
  sum.hasWrapped |= other.hasWrapped;
  sum.constant = sum.add(constant, other.constant);
  for (const Term &term : other.terms) {
    auto *like = llvm::find_if(sum.terms, [&](const Term &candidate) {
      return candidate.variable == term.variable &&
             candidate.coefficient.hasSizesOf(term.coefficient);
    });
    if (like == sum.terms.end()) {
      sum.terms.push_back(term);
      continue;
    }
    int64_t &factor = like->coefficient.factor;
    factor = sum.add(factor, term.coefficient.factor);
    if (factor == 0)
      sum.terms.erase(like);
  }
  return sum;
}

Index Index::operator-(const Index &other) const { return *this + other * -1; }

Index Index::operator*(const Stride &stride) const {
  Index product;
  product.hasWrapped = hasWrapped;
  auto addProduct = [&](Term term) {
    Stride &coefficient = term.coefficient;
    coefficient.factor = product.multiply(coefficient.factor, stride.factor);
    llvm::append_range(coefficient.sizes, stride.sizes);
    if (!term.variable && coefficient.sizes.empty())
      product.constant = coefficient.factor;
    else if (!coefficient.isZero())
      product.terms.push_back(term);
  };
  llvm::for_each(terms, addProduct);
  addProduct({constant, Value()});
  return product;
}

bool Index::hasTermsOf(const Index &other) const {
  return std::is_permutation(terms.begin(), terms.end(), other.terms.begin(),
                             other.terms.end());
}

int64_t Index::getCommonFactor(int64_t divisor) const {
  uint64_t common = divisor;
  for (const Term &term : terms)
    common = std::gcd(common, llvm::AbsoluteValue(term.coefficient.factor));
  return !hasWrapped && common > 0 && common <= INT64_MAX ? common : 1;
}

Index Index::floorDivide(int64_t factor) const {
  Index quotient = *this;
  for (Term &term : quotient.terms)
    term.coefficient.factor /= factor;
  quotient.constant = llvm::divideFloorSigned(constant, factor);
  return quotient;
}

} // namespace mlir::tazza::simt
