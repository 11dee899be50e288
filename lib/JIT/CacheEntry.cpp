//===- CacheEntry.cpp - The bytes of one cached object --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/CacheEntry.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace tazza;

static BLAKE3Result<> getChecksum(const jit::CacheKey &key, StringRef object) {
  BLAKE3 hasher;
  hasher.update(key);
  hasher.update(object);
  return hasher.final();
}

std::string jit::sealEntry(const CacheKey &key, StringRef object) {
  return (object + toStringRef(getChecksum(key, object))).str();
}

std::optional<StringRef> jit::unsealEntry(const CacheKey &key,
                                          StringRef entry) {
  if (entry.size() < LLVM_BLAKE3_OUT_LEN)
    return std::nullopt;
  StringRef object = entry.drop_back(LLVM_BLAKE3_OUT_LEN);
  if (!entry.ends_with(toStringRef(getChecksum(key, object))))
    return std::nullopt;
  return object;
}
