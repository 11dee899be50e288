//===- Export.h - Makes a C library of a program ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_EXPORT_H
#define TAZZA_EXPORT_EXPORT_H

#include "Driver/Program.h"

namespace mlir::tazza {

struct ExportOptions {
  /// Empty for the default.
  SmallVector<StringRef> targets;
  bool shared = false;
};

/// What goes into libraries besides their kernels: the text of tazza/types.h,
/// and the runtime's object for each kind of target, or "" if this build has
/// none.
struct ExportKit {
  StringRef types;
  StringRef x86Runtime, cudaRuntime, armRuntime;
};

/// See tazza_program_export.
llvm::Error exportLibrary(Program &program, StringRef path,
                          const ExportOptions &options, const ExportKit &kit);

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_EXPORT_H
