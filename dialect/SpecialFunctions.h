//===- SpecialFunctions.h - The polygamma functions -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SPECIALFUNCTIONS_H
#define TAZZA_DIALECT_SPECIALFUNCTIONS_H

#include "tazza/Dialect/Term.h"

namespace mlir::tazza {

/// The derivative of `gammaln` of an order above 0, for a float64 `x`.
Term differentiateGammaln(Term x, int64_t order);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_SPECIALFUNCTIONS_H
