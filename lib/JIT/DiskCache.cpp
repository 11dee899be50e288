//===- DiskCache.cpp - Objects kept between processes ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/DiskCache.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using namespace tazza::jit;

/// Entries that share their first hex digit share a sixteenth of the limit, so
/// a store looks at only that many files.
static constexpr uint64_t kMaxBytes = uint64_t{256} << 20;
static constexpr uint64_t kMaxGroupBytes = kMaxBytes / 16;
/// A file counts as at least this large, which bounds the number of files.
static constexpr uint64_t kMinFileBytes = uint64_t{32} << 10;

static constexpr StringLiteral kExtension = ".tazza";

static std::string getEntryName(const CacheKey &key) {
  return toHex(key, /*LowerCase=*/true) + kExtension.str();
}

/// Matches KEY.tazza, and the KEY.tazza-RANDOM of one that is being written.
static bool isCacheFile(StringRef name) {
  StringRef key = name.take_while(isHexDigit);
  StringRef rest = name.drop_front(key.size());
  return key.size() == 2 * sizeof(CacheKey) && rest.consume_front(kExtension) &&
         (rest.empty() || (rest.consume_front("-") && all_of(rest, isDigit)));
}

static bool isPrivate(const struct stat &status) {
  return status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static Error makeFileError(const Twine &action, const Twine &path,
                           std::error_code code = errnoAsErrorCode()) {
  return createStringError("cannot " + action + " " + path + ": " +
                           code.message());
}

std::string DiskCache::getPath() {
  if (const char *path = secure_getenv("TAZZA_CACHE_DIR"))
    return path;
  // The XDG specification has relative paths ignored.
  if (StringRef base = secure_getenv("XDG_CACHE_HOME"); base.starts_with("/"))
    return (base + "/tazza").str();
  if (StringRef home = secure_getenv("HOME"); home.starts_with("/"))
    return (home + "/.cache/tazza").str();
  return {};
}

Expected<DiskCache> DiskCache::open(const std::string &path) {
  if (std::error_code code = sys::fs::create_directories(
          path, /*IgnoreExisting=*/true, sys::fs::owner_all))
    return makeFileError("make the cache folder", path, code);
  DIR *folder = opendir(path.c_str());
  if (!folder)
    return makeFileError("open the cache folder", path);
  DiskCache cache(folder, path);
  struct stat status;
  if (fstat(cache.getDescriptor(), &status) != 0)
    return makeFileError("examine the cache folder", path);
  if (!isPrivate(status))
    return createStringError("the cache folder " + path +
                             " is not used, because another user owns it or "
                             "can write to it");
  return cache;
}

std::unique_ptr<MemoryBuffer> DiskCache::load(const CacheKey &key) {
  // Opening a pipe of this name must not wait.
  int file = openat(getDescriptor(), getEntryName(key).c_str(),
                    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0)
    return nullptr;
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      !isPrivate(status) || std::cmp_greater(status.st_size, kMaxGroupBytes))
    return nullptr;

  // A volatile file is read. If it were mapped, truncating it would be fatal.
  auto entry = MemoryBuffer::getOpenFile(file, "", status.st_size,
                                         /*RequiresNullTerminator=*/true,
                                         /*IsVolatile=*/true);
  std::optional<StringRef> object =
      entry ? unsealEntry(key, (*entry)->getBuffer()) : std::nullopt;
  if (!object)
    return nullptr;
  futimens(file, /*times=*/nullptr);
  return MemoryBuffer::getMemBufferCopy(*object);
}

std::vector<std::string> DiskCache::listFiles(StringRef prefix) {
  std::vector<std::string> names;
  rewinddir(folder.get());
  while (const dirent *file = readdir(folder.get()))
    if (StringRef name = file->d_name;
        name.starts_with(prefix) && isCacheFile(name))
      names.emplace_back(name);
  return names;
}

/// What a killed writer left behind grows old, and goes like any entry.
void DiskCache::makeRoom(StringRef name, uint64_t size) {
  struct File {
    std::pair<int64_t, int64_t> lastUse;
    uint64_t size;
    std::string name;
  };
  std::vector<File> files;
  for (std::string &other : listFiles(name.take_front())) {
    struct stat status;
    if (!fstatat(getDescriptor(), other.c_str(), &status, AT_SYMLINK_NOFOLLOW))
      files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       static_cast<uint64_t>(status.st_size),
                       std::move(other)});
  }
  sort(files,
       [](const File &a, const File &b) { return a.lastUse > b.lastUse; });

  uint64_t total = std::max(size, kMinFileBytes);
  for (const File &file : files) {
    total += std::clamp(file.size, kMinFileBytes, kMaxGroupBytes);
    if (total > kMaxGroupBytes)
      unlinkat(getDescriptor(), file.name.c_str(), /*flags=*/0);
  }
}

/// Writing past the process's limit would kill it with SIGXFSZ.
static bool mayWrite(uint64_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

static bool writeAndClose(int file, StringRef bytes) {
  while (!bytes.empty()) {
    ssize_t written =
        sys::RetryAfterSignal(-1, ::write, file, bytes.data(), bytes.size());
    if (written <= 0)
      break;
    bytes = bytes.drop_front(written);
  }
  return close(file) == 0 && bytes.empty();
}

void DiskCache::store(const CacheKey &key, StringRef object) {
  uint64_t size = object.size() + LLVM_BLAKE3_OUT_LEN, unique;
  if (size > kMaxGroupBytes || !mayWrite(size) ||
      getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
    return;
  std::string name = getEntryName(key);
  makeRoom(name, size);

  std::string draft = name + "-" + std::to_string(unique);
  int file = openat(getDescriptor(), draft.c_str(),
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0)
    return;
  // There is no fsync, since the checksum catches what a crash leaves.
  if (!writeAndClose(file, sealEntry(key, object)) ||
      renameat(getDescriptor(), draft.c_str(), getDescriptor(), name.c_str()))
    unlinkat(getDescriptor(), draft.c_str(), /*flags=*/0);
}

Error DiskCache::checkWritable() const {
  if (faccessat(getDescriptor(), ".", W_OK, AT_EACCESS) != 0)
    return makeFileError("write to the cache folder", path);
  return Error::success();
}

Error DiskCache::clear() {
  // Another process may be first, and a folder is never the cache's.
  for (const std::string &name : listFiles(/*prefix=*/""))
    if (unlinkat(getDescriptor(), name.c_str(), /*flags=*/0) != 0 &&
        errno != ENOENT && errno != EISDIR)
      return makeFileError("delete", Twine(path) + "/" + name);
  return Error::success();
}
