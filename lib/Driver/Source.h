//===- Source.h - Reads a program's text or bytecode ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_SOURCE_H
#define TAZZA_DRIVER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tazza {

/// Returns a file's program as text that is safe to parse. Otherwise reports
/// why not, and returns null.
std::unique_ptr<llvm::MemoryBuffer>
prepareSource(StringRef bytes, StringRef name, MLIRContext *context);

/// Reads and verifies a module, or reports why not and returns null.
OwningOpRef<ModuleOp> readSource(StringRef bytes, StringRef name,
                                 MLIRContext *context);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_SOURCE_H
