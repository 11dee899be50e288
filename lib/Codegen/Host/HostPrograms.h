//===- HostPrograms.h - Makes tazza_code of host programs -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_HOSTPROGRAMS_H
#define TAZZA_CODEGEN_HOST_HOSTPROGRAMS_H

#include "Codegen/Host/BodyLowering.h"
#include "Codegen/Host/ModuleTable.h"

namespace mlir::tazza {

/// Lowers a host program and its shape function, and empties them.
FailureOr<FunctionEntry> lowerHostProgram(func::FuncOp function,
                                          ModuleLowering &module);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_HOST_HOSTPROGRAMS_H
