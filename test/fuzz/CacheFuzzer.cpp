//===- CacheFuzzer.cpp - A changed entry is a miss ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/DiskCache.h"

#include <filesystem>
#include <fstream>
#include <fuzzer/FuzzedDataProvider.h>

using namespace tazza::jit;
namespace fs = std::filesystem;

namespace {
struct Folder {
  Folder() { path = mkdtemp(path.data()); }
  ~Folder() { fs::remove_all(path); }

  std::string path = fs::temp_directory_path() / "tazza-fuzz-XXXXXX";
};
} // namespace

/// Stores an object, replaces any part of its file, and loads it. No mutation
/// would find a valid checksum alone.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const Folder folder;
  DiskCache cache = llvm::cantFail(DiskCache::open(folder.path));
  FuzzedDataProvider input(data, size);
  CacheKey key{input.ConsumeIntegral<uint8_t>()};
  std::string object = input.ConsumeRandomLengthString();
  cache.store(key, object);

  const std::string stored = sealEntry(key, object);
  std::string entry = stored;
  auto start = input.ConsumeIntegralInRange<size_t>(0, entry.size());
  auto length = input.ConsumeIntegralInRange<size_t>(0, entry.size() - start);
  entry.replace(start, length, input.ConsumeRemainingBytesAsString());
  if (entry != stored)
    std::ofstream(fs::directory_iterator(folder.path)->path()) << entry;

  std::unique_ptr<llvm::MemoryBuffer> loaded = cache.load(key);
  assert(entry == stored ? loaded && loaded->getBuffer() == object : !loaded);
  llvm::cantFail(cache.clear());
  return 0;
}
