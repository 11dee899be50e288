//===- Statistics.h - Formulas that several ops share -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_STATISTICS_H
#define TAZZA_DIALECT_STATISTICS_H

#include "tazza/Dialect/Term.h"

namespace mlir::tazza {

/// How many elements a reduction of `x` combines, less `ddof` but at least 0.
Term countElements(Term x, ArrayRef<int64_t> axes, int64_t ddof = 0);

/// The power of two that brings a float32 or float64 magnitude to where sums of
/// squares are safe. It is 1 for ordinary numbers, and has no derivative.
Term findSafeScale(Term magnitude);

/// The mean and the spread of a tensor along some axes, in float32 or float64.
/// Squares may be out of range where no result is, so each line of the tensor
/// is first multiplied by its safe scale, which rounds nothing.
struct Moments {
  /// `epsilon` is what `getScaledDeviation` adds to the variance.
  static Moments build(Composer &c, Value tensor, ArrayRef<int64_t> axes,
                       int64_t ddof = 0, double epsilon = 0);
  /// The same with 0 for the mean, so that the variance is the mean square.
  static Moments buildAboutZero(Composer &c, Value tensor,
                                ArrayRef<int64_t> axes, double epsilon);

  Term getVariance() const { return scaledVariance / scale / scale; }
  Term getScaledDeviation() const;
  Term getInverseDeviation() const { return scale / getScaledDeviation(); }

  Term mean;
  Term scale;
  /// Each element's distance from the exact mean.
  Term scaledDistances;
  Term scaledVariance;
  double epsilon;
};

/// Takes from `dy` its mean and its part along `standard`, which has mean 0 and
/// variance 1 along `axes`. Standardizing is blind to both.
Term removeMoments(Term dy, Term standard, ArrayRef<int64_t> axes);

/// The rule for the `epsilon` of a normalization.
void requireEpsilon(ShapeRule &rule, const APFloat &epsilon);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_STATISTICS_H
