//===- Transposes.h - Transposes in registers -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_EMIT_TRANSPOSES_H
#define TAZZA_CODEGEN_CPU_EMIT_TRANSPOSES_H

#include "mlir/IR/Builders.h"

namespace mlir::tazza {

/// Transposes a power of two of vectors, each with as many lanes.
void transposeSquare(ImplicitLocOpBuilder &b, MutableArrayRef<Value> rows);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_EMIT_TRANSPOSES_H
