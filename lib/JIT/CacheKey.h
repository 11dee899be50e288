//===- CacheKey.h - What decides an object's bytes --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_CACHEKEY_H
#define TAZZA_JIT_CACHEKEY_H

#include "Driver/Program.h"
#include "JIT/CacheEntry.h"

namespace tazza::jit {

/// Covers this library's build, the target, the options and the module, with
/// its constants and its locations, which error messages embed. There is no key
/// if the library has lost its build ID.
std::optional<CacheKey> getCacheKey(mlir::ModuleOp module,
                                    const mlir::tazza::CompileOptions &options);

} // namespace tazza::jit

#endif // TAZZA_JIT_CACHEKEY_H
