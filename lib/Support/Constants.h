//===- Constants.h - Constants whose data is not IR -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Such a constant is a `dense_resource`. Its data is dense and row-major, with
// a byte for each bool, and no pass reads it. Compiled code leaves a symbol
// undefined for it, whose name tells a linker what must lie there.

#ifndef TAZZA_SUPPORT_CONSTANTS_H
#define TAZZA_SUPPORT_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// The bytes that a tensor of static shape takes in memory.
uint64_t getStoredSize(ShapedType type);

/// Writable memory of TAZZA_ALIGNMENT. Unlike MLIR's, it can fail to come.
llvm::Expected<AsmResourceBlob> allocateBlob(size_t size);

llvm::Expected<AsmResourceBlob> copyToBlob(ArrayRef<char> bytes);

/// `bytes` holds every element, or the one that a splat repeats.
DenseElementsAttr readElements(ShapedType type, ArrayRef<char> bytes);

void writeElements(DenseElementsAttr elements, MutableArrayRef<char> bytes);

/// Accepts a resource that has the data which its type needs.
LogicalResult verifyResource(Operation *op, DenseResourceElementsAttr resource);

/// Visits the value of each tensor constant and each global, and puts in its
/// place what `replace` returns. A null value ends the walk as a failure.
LogicalResult
replaceConstants(Operation *root,
                 function_ref<ElementsAttr(Operation *, ElementsAttr)> replace);

/// The name of a symbol has this, followed by those of its parts. They lie in a
/// row, each at a multiple of TAZZA_ALIGNMENT.
inline constexpr StringLiteral kConstantsSymbol = "tazza$constants";
inline constexpr char kPartStart = '.';
/// This starts a part that is spelled out in hexadecimal, for want of a name.
inline constexpr StringLiteral kLiteralPart = "$$";

/// What a resource, or a string of bytes, adds to the name of such a symbol.
std::string getPartName(Attribute part);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_CONSTANTS_H
