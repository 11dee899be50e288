//===- Files.cpp - Input files, and all-or-nothing output -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza-run/Files.h"

#include "support/Error.h"

#include <cerrno>
#include <cstring>
#include <deque>
#include <fcntl.h>
#include <filesystem>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

using namespace tazza;
using namespace tazza::tools;
namespace fs = std::filesystem;

npy::Array tools::readArray(const std::string &path) {
  return npy::read(openFile(path, "rb", stdin).get(), getInputName(path));
}

namespace {
/// The new contents of a regular file, written beside it under another name.
/// Unless kept, they vanish with this object, even once installed.
class Replacement {
public:
  explicit Replacement(const std::string &path) : name(path) {
    // Replace what a symbolic link points to, and not the link.
    std::error_code error;
    target = fs::weakly_canonical(fs::current_path() / path, error);
    if (error)
      failTo("write", name, error.value());
  }

  ~Replacement() {
    if (state == State::Exchanged)
      exchange();
    else if (state == State::Created)
      unlink(target.c_str());
    if (!temporary.empty())
      unlink(temporary.c_str());
  }

  Replacement(const Replacement &) = delete;
  Replacement &operator=(const Replacement &) = delete;

  const fs::path &getTarget() const { return target; }

  void write(const tazza_tensor &tensor) {
    mode_t mode = getMode();
    std::string pattern = target.parent_path() / ".tazza-run-XXXXXX";
    int descriptor = mkstemp(pattern.data());
    if (descriptor < 0)
      failTo("write", name);
    temporary = pattern;
    // Some file systems have no modes, which is no reason to fail.
    fchmod(descriptor, mode);

    File file(fdopen(descriptor, "wb"), std::fclose);
    if (!file)
      failTo("write", name);
    npy::write(file.get(), name, tensor);
    if (std::fclose(file.release()) != 0)
      failTo("write", name);
  }

  /// Puts the new contents in place. The old ones take the temporary name, on
  /// the file systems that can do that, in case a later output fails.
  void install() {
    if (exchange()) {
      state = State::Exchanged;
      return;
    }
    bool isNew = access(target.c_str(), F_OK) != 0;
    if (std::rename(temporary.c_str(), target.c_str()) != 0)
      failTo("write", name);
    temporary.clear();
    state = isNew ? State::Created : State::NothingToUndo;
  }

  void keep() { state = State::NothingToUndo; }

private:
  enum class State { NothingToUndo, Exchanged, Created };

  /// Returns the mode that the file would have, were it written in place.
  mode_t getMode() const {
    struct stat status;
    if (stat(target.c_str(), &status) == 0) {
      if (access(target.c_str(), W_OK) != 0)
        failTo("write", name);
      return status.st_mode & ACCESSPERMS;
    }
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
  }

  bool exchange() const {
    return renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, target.c_str(),
                     RENAME_EXCHANGE) == 0;
  }

  std::string name;
  fs::path target;
  fs::path temporary;
  State state = State::NothingToUndo;
};
} // namespace

/// Pipes and devices must be written in place: a rename would destroy them.
static bool isReplaceable(const std::string &path) {
  struct stat status;
  return path != kStandardStream &&
         (stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode));
}

void tools::writeArrays(std::span<const std::string> paths,
                        std::span<const tazza_tensor> tensors) {
  std::deque<Replacement> replacements;
  std::vector<size_t> inPlace;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!isReplaceable(paths[i])) {
      inPlace.push_back(i);
      continue;
    }
    Replacement &replacement = replacements.emplace_back(paths[i]);
    for (const Replacement &other : replacements)
      if (&other != &replacement &&
          other.getTarget() == replacement.getTarget())
        throw Error(paths[i], ": two results cannot share one file");
    replacement.write(tensors[i]);
  }

  for (size_t i : inPlace)
    npy::write(openFile(paths[i], "wb", stdout).get(),
               paths[i] == kStandardStream ? "<stdout>" : paths[i], tensors[i]);
  for (Replacement &replacement : replacements)
    replacement.install();
  for (Replacement &replacement : replacements)
    replacement.keep();
}
