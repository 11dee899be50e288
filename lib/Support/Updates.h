//===- Updates.h - Results that overwrite arguments -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_UPDATES_H
#define TAZZA_SUPPORT_UPDATES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::tazza {

/// On an operand of a kernel's call, in a host program that has updates: the
/// kernel does not write that buffer.
inline constexpr StringLiteral kOnlyReadAttr = "only_read";

/// Accepts a function without kUpdatesAttr, or one where that fits `type`,
/// which is the type that the function has in the dialect.
LogicalResult verifyUpdates(Operation *function, FunctionType type);

/// The position of the argument that a result overwrites, if it does.
std::optional<unsigned> getUpdatedArgument(Operation *function,
                                           unsigned result);

/// A function as a caller outside the module sees it: an update is no result,
/// but an argument that is written.
struct OuterType {
  /// The function must have passed `verifyUpdates`.
  static OuterType of(Operation *function, FunctionType type);

  FunctionType type;
  /// Has a bit for each argument.
  llvm::BitVector written;
};

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_UPDATES_H
