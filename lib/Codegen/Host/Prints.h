//===- Prints.h - Hands a print's values to the runtime ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_PRINTS_H
#define TAZZA_CODEGEN_HOST_PRINTS_H

#include "Codegen/Host/CodeBuilder.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// Builds the tazza_message of a print on dense buffers, and its TAZZA_PRINT.
LogicalResult lowerPrint(CodeBuilder &builder, PrintOp print);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_PRINTS_H
