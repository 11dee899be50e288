//===- Statistics.h - Formulas that several ops share -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_STATISTICS_H
#define TAZZA_DIALECT_STATISTICS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// These take float32 or float64, and reduce along `axes`.
Value buildMean(Composer &c, Value x, ArrayRef<int64_t> axes);
Value buildVariance(Composer &c, Value x, Value mean, ArrayRef<int64_t> axes,
                    int64_t ddof = 0);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_STATISTICS_H
