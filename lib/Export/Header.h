//===- Header.h - Writes an exported library's header -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_HEADER_H
#define TAZZA_EXPORT_HEADER_H

#include "Export/Interface.h"
#include "Target/Target.h"

namespace mlir::tazza {

/// `types` is the text of tazza/types.h, which the header takes in whole.
std::string printHeader(const Interface &interface, ArrayRef<Target> targets,
                        StringRef types);

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_HEADER_H
