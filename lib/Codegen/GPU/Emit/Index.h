//===- Index.h - Indices as sums of terms -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_EMIT_INDEX_H
#define TAZZA_CODEGEN_GPU_EMIT_INDEX_H

#include "Codegen/Analysis/AccessAnalysis.h"

namespace mlir::tazza::simt {

/// An index as a constant plus some terms. In this form it shows which of a
/// thread's accesses are neighbours, and how they are aligned. Arithmetic
/// wraps.
class Index {
public:
  struct Term {
    bool operator==(const Term &other) const = default;

    /// The host knows this.
    Stride coefficient;
    /// Only a thread knows this. Without it, the term is its coefficient.
    Value variable;
  };

  Index(int64_t constant = 0) : constant(constant) {}
  static Index fromThread(Size value);
  static Index fromHost(Size value);

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const;
  Index operator*(const Stride &stride) const;
  bool operator==(const Index &other) const {
    return constant == other.constant && hasTermsOf(other);
  }
  bool hasTermsOf(const Index &other) const;

  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getConstant() const { return constant; }
  Index dropConstant() const { return *this - constant; }

  /// The greatest number that surely divides `divisor` and every term.
  int64_t getCommonFactor(int64_t divisor = 0) const;
  /// Divides by a factor of every term, rounding down.
  Index floorDivide(int64_t factor) const;

private:
  /// These two wrap, and note that they did.
  int64_t add(int64_t lhs, int64_t rhs);
  int64_t multiply(int64_t lhs, int64_t rhs);

  SmallVector<Term, 3> terms;
  int64_t constant;
  /// The sum is then still right, but the terms' factors mean nothing.
  bool hasWrapped = false;
};

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_EMIT_INDEX_H
