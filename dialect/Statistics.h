//===- Statistics.h - Formulas that several ops share -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_STATISTICS_H
#define TAZZA_DIALECT_STATISTICS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

struct Moments {
  Value mean;
  /// The data less its mean, and what the mean's rounding left in all of that.
  Value centered;
  Value drift;
  Value variance;
};

/// These take float32 or float64, and reduce along `axes`.
Value buildMean(Composer &c, Value x, ArrayRef<int64_t> axes);
Moments buildMoments(Composer &c, Value x, ArrayRef<int64_t> axes,
                     int64_t ddof = 0);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_STATISTICS_H
