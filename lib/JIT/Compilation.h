//===- Compilation.h - Compiles what the disk cache lacks -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_COMPILATION_H
#define TAZZA_JIT_COMPILATION_H

#include "JIT/Initializer.h"
#include "JIT/Profile.h"

namespace tazza::jit {

/// All that a compile makes. It serves any values of the program's constants.
struct Code {
  mlir::tazza::Digest key;
  mlir::tazza::ObjectList objects;
  Initializer initializer;
};

struct Compilation {
  std::shared_ptr<const Code> code;
  /// Whether the whole program's code was there already, so that no pass ran.
  bool wasCached = false;
};

/// The cache has an entry for each program, and one for each kernel, which
/// serves every other program that holds it. `earlier`, which may be null, is
/// tried ahead of the cache.
llvm::Expected<Compilation> compile(mlir::tazza::Program &program,
                                    const mlir::tazza::CompileOptions &options,
                                    std::shared_ptr<const Code> earlier);

/// The code reports to `profile`, and so only its kernels are cached.
llvm::Expected<Compilation>
compileForProfile(mlir::tazza::Program &program,
                  const mlir::tazza::CompileOptions &options, Profile &profile);

} // namespace tazza::jit

#endif // TAZZA_JIT_COMPILATION_H
