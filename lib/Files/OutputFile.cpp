//===- OutputFile.cpp - Writes a file all or nothing ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Files/OutputFile.h"

#include <atomic>
#include <cerrno>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <string>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utility>

using namespace mlir::tazza::files;
namespace fs = std::filesystem;

static std::error_code getErrno() { return {errno, std::generic_category()}; }

/// Such a link, as /dev/stdout leads to, stands for a file that is already
/// open.
static bool isInProc(const fs::path &link) {
  struct statfs system;
  return statfs(link.parent_path().c_str(), &system) == 0 &&
         system.f_type == PROC_SUPER_MAGIC;
}

OutputFile::OutputFile(const fs::path &path) {
  target = fs::absolute(path, pathError);
  struct stat status;
  if (stat(path.c_str(), &status) == 0)
    isInPlace = !S_ISREG(status.st_mode);
  else if (errno != ENOENT)
    pathError = getErrno();

  // A link may lead to a file that is yet to be made. `stat` has ruled out
  // loops.
  std::error_code absent;
  while (!pathError && !isInPlace && fs::is_symlink(target, absent)) {
    isInPlace = isInProc(target);
    if (!isInPlace)
      target = target.parent_path() / fs::read_symlink(target, pathError);
  }
  if (!pathError && !isInPlace)
    target = fs::canonical(target.parent_path(), pathError) / target.filename();
}

OutputFile::~OutputFile() {
  if (stream)
    std::fclose(stream);
  if (state == State::Exchanged)
    exchange();
  else if (state == State::Created)
    unlink(target.c_str());
  if (!temporary.empty())
    unlink(temporary.c_str());
}

/// Gives a private file the access that `path` has, and never more. Some file
/// systems lack all of this, which is no reason to fail.
static void copyAccess(const fs::path &path, const struct stat &status,
                       int descriptor) {
  constexpr const char *kAccessList = "system.posix_acl_access";
  mode_t mode = status.st_mode & ACCESSPERMS;
  // The folder's default list may let others in.
  fremovexattr(descriptor, kAccessList);
  if (fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
      fchown(descriptor, -1, status.st_gid) == 0) {
    std::string list(XATTR_SIZE_MAX, '\0');
    ssize_t size =
        getxattr(path.c_str(), kAccessList, list.data(), list.size());
    if (size > 0)
      fsetxattr(descriptor, kAccessList, list.data(), size, 0);
  } else {
    // The members of the new group get what they had as others.
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  }
  fchmod(descriptor, mode);
}

int OutputFile::createTemporary(bool isExecutable) {
  struct stat old;
  bool exists = stat(target.c_str(), &old) == 0;
  if (exists && faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0)
    return -1;

  // Unlike mkstemp, this lets the umask decide the mode of a new file.
  mode_t mode = isExecutable ? ACCESSPERMS : DEFFILEMODE;
  static std::atomic<uint64_t> numTried = 0;
  while (true) {
    fs::path name =
        target.parent_path() / (".tazza-" + std::to_string(getpid()) + "-" +
                                std::to_string(numTried++));
    int descriptor =
        ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
               exists ? S_IRUSR | S_IWUSR : mode);
    if (descriptor < 0 && errno == EEXIST)
      continue;
    if (descriptor < 0)
      return -1;
    temporary = name;
    if (exists)
      copyAccess(target, old, descriptor);
    return descriptor;
  }
}

std::error_code OutputFile::open(bool isExecutable) {
  if (pathError)
    return pathError;
  // What is open already, such as a log, keeps what it holds.
  int descriptor = isInPlace
                       ? ::open(target.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)
                       : createTemporary(isExecutable);
  if (descriptor < 0)
    return getErrno();
  stream = fdopen(descriptor, "wb");
  if (stream)
    return {};
  std::error_code error = getErrno();
  ::close(descriptor);
  return error;
}

std::error_code OutputFile::close() {
  return std::fclose(std::exchange(stream, nullptr)) == 0 ? std::error_code()
                                                          : getErrno();
}

std::error_code OutputFile::write(std::string_view bytes, bool isExecutable) {
  if (std::error_code error = open(isExecutable))
    return error;
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream) != bytes.size())
    return getErrno();
  return close();
}

bool OutputFile::exchange() const {
  return renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, target.c_str(),
                   RENAME_EXCHANGE) == 0;
}

// The old contents take the temporary name, on the file systems that can do
// that, in case another output fails.
std::error_code OutputFile::install() {
  if (isInPlace)
    return {};
  if (exchange()) {
    state = State::Exchanged;
    return {};
  }
  bool isNew = access(target.c_str(), F_OK) != 0;
  if (std::rename(temporary.c_str(), target.c_str()) != 0)
    return getErrno();
  temporary.clear();
  state = isNew ? State::Created : State::NothingToUndo;
  return {};
}

std::error_code mlir::tazza::files::writeFile(const fs::path &path,
                                              std::string_view bytes) {
  OutputFile file(path);
  std::error_code error = file.write(bytes);
  if (!error)
    error = file.install();
  if (!error)
    file.keep();
  return error;
}
