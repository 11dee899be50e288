//===- ConstantStore.h - Owns the data of constants -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_CONSTANTSTORE_H
#define TAZZA_DRIVER_CONSTANTSTORE_H

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// A symbol that compiled code leaves undefined, and what must lie there.
struct BoundConstant {
  std::string symbol;
  std::shared_ptr<const AsmResourceBlob> data;
};

/// Shares a program's resources with the code that outlives its context.
class ConstantStore {
public:
  using Data = std::shared_ptr<const AsmResourceBlob>;

  /// Takes over the data of a module's resources, which still see it.
  void adopt(ModuleOp module);

  /// `resource` is a name from `getResourceName`.
  /// If a store has been given the same bytes, and they still live, the two
  /// share them. A function's code for other sizes mostly packs the same
  /// weights.
  void add(StringRef resource, AsmResourceBlob data);

  bool empty() const { return resources.empty(); }

  /// The data of a resource of the module that was adopted.
  Data lookUp(DenseResourceElementsAttr resource) const;

  /// The constants that an object needs.
  llvm::Expected<std::vector<BoundConstant>> bind(StringRef object) const;

private:
  llvm::Expected<Data> findPart(StringRef name) const;
  llvm::Expected<Data> joinParts(StringRef names) const;

  llvm::StringMap<Data> resources;
};

/// What it is called as a part of a symbol.
std::string getResourceName(DenseResourceElementsAttr resource);

/// Checks and aligns the resources of a parsed module, and makes one of each
/// literal that is no splat.
llvm::Error detachConstants(ModuleOp module);

/// Makes literals of the resources that are short enough to be read in a text.
void inlineShortConstants(ModuleOp module);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_CONSTANTSTORE_H
