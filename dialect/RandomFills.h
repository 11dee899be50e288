//===- RandomFills.h - What the random fills share --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_RANDOMFILLS_H
#define TAZZA_DIALECT_RANDOMFILLS_H

#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// The rule of a fill's stream and result.
template <typename Adaptor>
LogicalResult inferRandom(ShapeRule &rule, Adaptor op, Type dtype) {
  rule.requireScalar(op.getSeed(), "seed");
  rule.requireScalar(op.getStream(), "stream");
  rule.requireScalar(op.getOffset(), "offset");
  return rule.inferListed(op, dtype);
}

/// Requires that a distribution's parameters all have rank 0, or all the shape
/// that the fill lists.
template <typename Adaptor>
void requireParameters(ShapeRule &rule, Adaptor op, ValueRange parameters) {
  if (llvm::all_of(parameters, [](Value p) { return getRank(p) == 0; }))
    return;
  Shape listed = rule.getSizes(op.getStaticSizes(), op.getSizes());
  for (Value parameter : parameters) {
    Shape shape = rule.getShape(parameter);
    rule.requireEqual(
        shape, listed,
        {"has a parameter of shape {}, but a result of {}", shape, listed});
  }
}

/// Bools of any rank, as a condition for a check.
inline Size holdsEverywhere(Composer &c, Value bools) {
  return c.toCondition(getRank(bools) == 0 ? bools
                                           : c.reduceAll(Combiner::Min, bools));
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_RANDOMFILLS_H
