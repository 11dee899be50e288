//===- ABI.h - The dialect's terms in those of the C ABI --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_ABI_H
#define TAZZA_SUPPORT_ABI_H

#include "tazza/Dialect/ShapeRule.h"
#include "tazza/abi.h"

namespace mlir::tazza {

static_assert(kMaxRank == TAZZA_MAX_RANK);

/// Null if there is no such dtype.
Type getElementType(MLIRContext *context, tazza_dtype dtype);

std::optional<tazza_dtype> getABIDType(Type elementType);

tazza_status getStatus(ErrorKind kind);

/// Keeps braces in `text` from passing for a hole in a check's message.
std::string escapeHoles(StringRef text);

/// `file:line:col: `, or nothing for a location that has no place in a file. A
/// column of 0 is left out.
std::string formatLocation(Location location);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_ABI_H
