//===- EntryPoints.h - The functions that a header declares -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_ENTRYPOINTS_H
#define TAZZA_EXPORT_ENTRYPOINTS_H

#include "Export/Interface.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tazza {

/// Defines each function as a call into the runtime, whose symbols start with
/// `runtime`. `modules` has the symbol of each level's module, or "".
OwningOpRef<ModuleOp> defineEntryPoints(MLIRContext *context,
                                        const Interface &interface,
                                        ArrayRef<std::string> modules,
                                        StringRef runtime, bool isShared);

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_ENTRYPOINTS_H
