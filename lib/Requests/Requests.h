//===- Requests.h - Answers requests for derivatives ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_REQUESTS_H
#define TAZZA_REQUESTS_REQUESTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

/// Gives a function that is declared as a derivative a body, which calls the
/// function that it names and holds a request, and makes it public.
LogicalResult defineDerivative(func::FuncOp declaration, SymbolTable &symbols);

/// Whether an op is a request, or means something only to requests.
bool isRequestOrHint(Operation *op);

/// Replaces all such ops in a function without calls by ordinary ones, and
/// removes whatever is then unused.
LogicalResult answerRequests(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_REQUESTS_H
