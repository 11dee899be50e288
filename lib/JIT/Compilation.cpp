//===- Compilation.cpp - Compiles what the disk cache lacks ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/Compilation.h"

#include "JIT/DiskCache.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/LEB128.h"

#include <mutex>

using namespace llvm;
using namespace tazza::jit;
using mlir::tazza::Digest;
using mlir::tazza::ObjectList;

namespace {
class SharedCache final : public mlir::tazza::KernelCache {
public:
  explicit SharedCache(DiskCache disk) : disk(std::move(disk)) {}

  std::optional<std::string> load(const Digest &key) override {
    std::unique_ptr<MemoryBuffer> entry = disk.load(key);
    return entry ? std::optional(entry->getBuffer().str()) : std::nullopt;
  }
  void store(const Digest &key, StringRef object) override {
    std::lock_guard lock(mutex);
    disk.store(key, object);
  }

private:
  DiskCache disk;
  /// Storing walks through the folder's one stream.
  std::mutex mutex;
};
} // namespace

static std::string joinObjects(const ObjectList &objects) {
  std::string bytes;
  raw_string_ostream os(bytes);
  for (const std::string &object : objects) {
    encodeULEB128(object.size(), os);
    os << object;
  }
  return bytes;
}

static std::optional<ObjectList> splitObjects(StringRef bytes) {
  DataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  ObjectList objects;
  while (cursor && !data.eof(cursor)) {
    uint64_t size = data.getULEB128(cursor);
    objects.emplace_back(data.getBytes(cursor, size));
  }
  if (errorToBool(cursor.takeError()))
    return std::nullopt;
  return objects;
}

Expected<Compilation>
tazza::jit::compile(mlir::tazza::Program &program,
                    const mlir::tazza::CompileOptions &options) {
  std::optional<SharedCache> cache;
  if (std::string path = DiskCache::getPath();
      !path.empty() && mlir::tazza::hasBuildID())
    if (auto disk = expectedToOptional(DiskCache::open(path)))
      cache.emplace(std::move(*disk));

  Digest key{};
  if (cache) {
    key = getDigest(program.getModule(), options);
    if (std::optional<std::string> entry = cache->load(key))
      if (std::optional<ObjectList> objects = splitObjects(*entry))
        return Compilation{std::move(*objects), /*wasCached=*/true};
  }
  Expected<ObjectList> objects =
      program.compile(options, cache ? &*cache : nullptr);
  if (!objects)
    return objects.takeError();
  if (cache)
    cache->store(key, joinObjects(*objects));
  return Compilation{std::move(*objects)};
}
