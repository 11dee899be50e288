//===- Statistics.cpp - Formulas that several ops share -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Statistics.h"

using namespace mlir;
using namespace mlir::tazza;

/// How many elements a reduction of `x` combines, less `ddof` but at least 0.
static Value buildCount(Composer &c, Value x, ArrayRef<int64_t> axes,
                        int64_t ddof = 0) {
  Size count = c.product(selectAxes(c.getShape(x), axes));
  return c.cast(c.fromSize(c.max(c.sub(count, ddof), 0)), getDType(x));
}

Value tazza::buildMean(Composer &c, Value x, ArrayRef<int64_t> axes) {
  Value sum = c.reduce(Combiner::Sum, x, axes);
  return c.apply<DivideOp>(sum, buildCount(c, x, axes));
}

Moments tazza::buildMoments(Composer &c, Value x, ArrayRef<int64_t> axes,
                            int64_t ddof) {
  // In float64, a constant's mean is the constant, however large.
  Value mean = c.cast(
      buildMean(c, c.cast(x, c.getBuilder().getF64Type()), axes), getDType(x));
  // What follows holds about any centre, so derivatives need not follow this.
  Value centered = c.apply<SubtractOp>(
      x, c.unreduce(c.create<StopGradientOp>(mean), axes, x));
  Value squares =
      c.reduce(Combiner::Sum, c.apply<MultiplyOp>(centered, centered), axes);
  Value sum = c.reduce(Combiner::Sum, centered, axes);
  Value drift = c.apply<DivideOp>(sum, buildCount(c, x, axes));

  Value corrected =
      c.apply<SubtractOp>(squares, c.apply<MultiplyOp>(sum, drift));
  corrected = c.where(c.compare(Predicate::LT, corrected, 0.0), 0.0, corrected);
  Value overflowed = c.compare(Predicate::EQ, squares, kInfinity);
  corrected = c.where(overflowed, squares, corrected);
  return {mean, centered, drift,
          c.apply<DivideOp>(corrected, buildCount(c, x, axes, ddof))};
}
