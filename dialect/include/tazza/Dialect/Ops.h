//===- Ops.h - The tazza dialect and its ops --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_OPS_H
#define TAZZA_DIALECT_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "tazza/Dialect/Annotations.h"
#include "tazza/Dialect/Composer.h"
#include "tazza/Dialect/ShapeRule.h"

#include "tazza/Dialect/Dialect.h.inc"
#include "tazza/Dialect/Interfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tazza/Dialect/Attributes.h.inc"

namespace mlir::tazza {
/// The type of the memory that a dispatch lends its kernel.
MemRefType getScratchType(MLIRContext *context);
} // namespace mlir::tazza

#define GET_OP_CLASSES
#include "tazza/Dialect/Ops.h.inc"

#endif // TAZZA_DIALECT_OPS_H
