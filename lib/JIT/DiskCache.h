//===- DiskCache.h - Objects kept between processes -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_DISKCACHE_H
#define TAZZA_JIT_DISKCACHE_H

#include "JIT/CacheEntry.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <dirent.h>

namespace tazza::jit {

/// A folder with one file for each object. It holds code that will be run, so
/// only what this user alone could have written is read. Processes share it
/// without locks: an entry appears by renaming, and a damaged one is a miss.
class DiskCache {
public:
  /// The folder that the environment selects. It is empty if the cache is off.
  static std::string getPath();

  /// Makes the folder if it is missing.
  static llvm::Expected<DiskCache> open(const std::string &path);

  /// Returns null on a miss.
  std::unique_ptr<llvm::MemoryBuffer> load(const CacheKey &key);

  /// Adds an entry, and evicts the least recently used to make room. A failure
  /// costs only a later compile, so it is not reported.
  void store(const CacheKey &key, llvm::StringRef object);

  /// Fails if entries cannot be added.
  llvm::Error checkWritable() const;

  /// Deletes the cache's own files, and nothing else.
  llvm::Error clear();

private:
  struct CloseFolder {
    void operator()(DIR *folder) const { closedir(folder); }
  };

  DiskCache(DIR *folder, std::string path)
      : folder(folder), path(std::move(path)) {}

  int getDescriptor() const { return dirfd(folder.get()); }
  std::vector<std::string> listFiles(llvm::StringRef prefix);
  void makeRoom(llvm::StringRef name, uint64_t size);

  /// Every access goes through this, so the folder that was checked cannot be
  /// swapped for another.
  std::unique_ptr<DIR, CloseFolder> folder;
  std::string path;
};

} // namespace tazza::jit

#endif // TAZZA_JIT_DISKCACHE_H
