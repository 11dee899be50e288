//===- HalfTurns.h - sin(pi x) and cos(pi x) --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_HALFTURNS_H
#define TAZZA_DIALECT_HALFTURNS_H

#include "tazza/Dialect/Term.h"

#include <numbers>

namespace mlir::tazza {

struct HalfTurns {
  Term sine, cosine;
};

/// Reduces x, which is exact, before it multiplies by pi.
inline HalfTurns getHalfTurns(Term x) {
  Term whole = x.apply<RoundOp>(), rest = x - whole;
  Term isEven = (whole * 0.5).apply<RoundOp>() == whole * 0.5;
  Term halfTurn = where(isEven, std::numbers::pi, x.splat(-std::numbers::pi));
  return {(rest * halfTurn).apply<SinOp>(),
          ((0.5 - abs(rest)) * halfTurn).apply<SinOp>()};
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_HALFTURNS_H
