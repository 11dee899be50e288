//===- TaskStack.h - Bounds what a task keeps on its stack ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_EMIT_TASKSTACK_H
#define TAZZA_CODEGEN_CPU_EMIT_TASKSTACK_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {

/// Tasks run on whichever threads the host has, whose stacks may be small. If
/// the `memref.alloca`s of `tasks` are too large for those, replaces the loop
/// by one of fewer tasks, which each have a part of a temporary instead.
void limitStack(scf::ForallOp tasks);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_EMIT_TASKSTACK_H
