//===- SharedLibrary.h - Loads an exported library --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_SHAREDLIBRARY_H
#define TAZZA_JIT_SHAREDLIBRARY_H

#include "tazza/abi.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace tazza::jit {

/// Returns the module for this CPU, from the file as it is now. The library is
/// never unloaded.
llvm::Expected<const tazza_module *> openSharedLibrary(llvm::StringRef path);

} // namespace tazza::jit

#endif // TAZZA_JIT_SHAREDLIBRARY_H
