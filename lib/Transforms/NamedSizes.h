//===- NamedSizes.h - The names of tensors and their sizes ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_NAMEDSIZES_H
#define TAZZA_TRANSFORMS_NAMEDSIZES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tazza {

LogicalResult verifyNames(func::FuncOp function);

/// What a verified function calls an argument or a result, and its sizes. What
/// has no name gets an empty one.
class TensorNames {
public:
  static TensorNames ofArgument(func::FuncOp function, unsigned position) {
    return TensorNames(function.getArgAttrDict(position));
  }
  static TensorNames ofResult(func::FuncOp function, unsigned position) {
    return TensorNames(function.getResultAttrDict(position));
  }

  StringRef getName() const;
  StringRef getSizeName(unsigned axis) const;

private:
  explicit TensorNames(DictionaryAttr attributes) : attributes(attributes) {}

  /// May be null.
  DictionaryAttr attributes;
};

/// Starts a function with checks that its arguments' sizes of each name are
/// equal. The names of results' sizes are only labels.
void checkNamedSizes(func::FuncOp function);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_NAMEDSIZES_H
