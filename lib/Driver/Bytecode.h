//===- Bytecode.h - Reads MLIR's bytecode at a safe distance ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// MLIR's reader trusts its input: one damaged byte can make it abort, loop or
// corrupt the heap. So a child process turns bytecode into text.

#ifndef TAZZA_DRIVER_BYTECODE_H
#define TAZZA_DRIVER_BYTECODE_H

#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Error.h"

namespace mlir::tazza {

/// Returns the text, or else the reason why there is none.
llvm::Expected<std::string> convertBytecode(StringRef bytes);

/// The child is the tazza-opt beside this library, with this one argument.
inline constexpr StringLiteral kConverterArgument = "--convert-for-tazza";

/// Does the child's part, from standard input to standard output.
LogicalResult runBytecodeConverter(const DialectRegistry &registry);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_BYTECODE_H
