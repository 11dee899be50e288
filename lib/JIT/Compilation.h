//===- Compilation.h - Compiles what the disk cache lacks -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_COMPILATION_H
#define TAZZA_JIT_COMPILATION_H

#include "Driver/Program.h"

namespace tazza::jit {

struct Compilation {
  mlir::tazza::ObjectList objects;
  /// Whether the cache had the whole program, so that no pass ran.
  bool wasCached = false;
};

/// The cache has an entry for each program, and one for each kernel, which
/// serves every other program that holds it.
llvm::Expected<Compilation> compile(mlir::tazza::Program &program,
                                    const mlir::tazza::CompileOptions &options);

} // namespace tazza::jit

#endif // TAZZA_JIT_COMPILATION_H
