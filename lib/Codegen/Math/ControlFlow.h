//===- ControlFlow.h - Branches and loops in formulas -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_MATH_CONTROLFLOW_H
#define TAZZA_CODEGEN_MATH_CONTROLFLOW_H

#include "Codegen/Math/Expr.h"

namespace mlir::tazza::expansion {

/// The variables that a body assigns. They become the results of its scf op.
using Variables = ArrayRef<Expr *>;

/// Runs `body` if `condition` holds in any lane. So that no lane depends on its
/// neighbours, the body must keep the result of the other lanes as it is.
void ifAnyLane(Expr condition, Variables variables, function_ref<void()> body);

/// Runs `body` once, then again while the condition that it returns holds in
/// any lane. Further runs must keep the result of a lane that is done.
void repeatWhileAnyLane(Variables variables, function_ref<Expr()> body);

/// Runs `body` on each lane of `input` in turn. Inside, the variables are the
/// scalars of that lane.
void forEachLane(Expr input, Variables variables,
                 function_ref<void(Expr lane)> body);

} // namespace mlir::tazza::expansion

#endif // TAZZA_CODEGEN_MATH_CONTROLFLOW_H
