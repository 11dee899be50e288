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

Value tazza::buildVariance(Composer &c, Value x, Value mean,
                           ArrayRef<int64_t> axes, int64_t ddof) {
  Value centered = c.apply<SubtractOp>(x, c.unreduce(mean, axes, x));
  Value squares =
      c.reduce(Combiner::Sum, c.apply<MultiplyOp>(centered, centered), axes);
  // The distances would sum to 0, had the mean not been rounded. This takes out
  // what that rounding added, in the same pass.
  Value drift = c.reduce(Combiner::Sum, centered, axes);
  Value meanDrift = c.apply<DivideOp>(drift, buildCount(c, x, axes));
  Value corrected =
      c.apply<SubtractOp>(squares, c.apply<MultiplyOp>(drift, meanDrift));
  Value overflowed = c.compare(Predicate::EQ, squares,
                               std::numeric_limits<double>::infinity());
  corrected = c.where(overflowed, squares, c.create<ReluOp>(corrected));
  return c.apply<DivideOp>(corrected, buildCount(c, x, axes, ddof));
}
