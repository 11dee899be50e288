//===- ScanCombiner.h - How a scan joins its terms --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_SCANCOMBINER_H
#define TAZZA_CODEGEN_COMMON_SCANCOMBINER_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

class ScanCombiner {
public:
  explicit ScanCombiner(PrefixSumOp op)
      : combiner(op.getCombiner()), type(op.getType()) {}

  /// Takes scalars or vectors.
  Value combine(ImplicitLocOpBuilder &b, Value lhs, Value rhs) const;

  /// The scalar that changes no term. For a sum of floats, that is -0.
  Value createIdentity(ImplicitLocOpBuilder &b, Type element) const;

  /// What many terms are combined in.
  Type getTotalType() const;

  /// Whether terms must be taken one by one. The product of a later run of
  /// floats could overflow where no running product does.
  bool isSequential() const {
    return combiner == Combiner::Prod && isa<FloatType>(type);
  }

private:
  arith::AtomicRMWKind getKind() const;

  Combiner combiner;
  Type type;
};

/// Whether `nest` is a scan that must take its terms one by one.
bool isSequentialScan(Operation *nest);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_SCANCOMBINER_H
