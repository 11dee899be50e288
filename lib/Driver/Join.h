//===- Join.h - Makes one program of several --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_JOIN_H
#define TAZZA_DRIVER_JOIN_H

#include "Driver/Program.h"

namespace mlir::tazza {

/// See tazza_program_join.
llvm::Expected<std::unique_ptr<Program>>
joinPrograms(ArrayRef<const Program *> programs);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_JOIN_H
