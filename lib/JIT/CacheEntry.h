//===- CacheEntry.h - The bytes of one cached object ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_CACHEENTRY_H
#define TAZZA_JIT_CACHEENTRY_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/BLAKE3.h"

#include <optional>

namespace tazza::jit {

/// A digest of everything that decides an object.
using CacheKey = llvm::BLAKE3Result<>;

/// The object, followed by a checksum of it and its key. The format needs no
/// version, since the key covers the build.
std::string sealEntry(const CacheKey &key, llvm::StringRef object);

/// The object, unless the entry is damaged or was made for another key.
std::optional<llvm::StringRef> unsealEntry(const CacheKey &key,
                                           llvm::StringRef entry);

} // namespace tazza::jit

#endif // TAZZA_JIT_CACHEENTRY_H
