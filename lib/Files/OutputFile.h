//===- OutputFile.h - Writes a file all or nothing --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FILES_OUTPUTFILE_H
#define TAZZA_FILES_OUTPUTFILE_H

#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>

namespace mlir::tazza::files {

/// The new contents of a file, written beside it under another name. They end
/// up as if written in place: behind any symbolic link, and with the old file's
/// owner and permissions. Unless kept, they vanish with this object, even once
/// installed, so that several files can change together.
///
/// A pipe or a device is simply written, since a rename would destroy it.
class OutputFile {
public:
  /// This touches no file yet.
  explicit OutputFile(const std::filesystem::path &path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  bool isWrittenInPlace() const { return isInPlace; }
  /// The path with its links resolved.
  const std::filesystem::path &getTarget() const { return target; }

  /// `isExecutable` matters only where there is no old file.
  std::error_code open(bool isExecutable = false);
  std::FILE *getStream() const { return stream; }
  std::error_code close();

  /// Opens, writes and closes.
  std::error_code write(std::string_view bytes, bool isExecutable = false);

  /// Puts the closed file in place.
  std::error_code install();
  void keep() { state = State::NothingToUndo; }

private:
  enum class State { NothingToUndo, Exchanged, Created };

  /// Returns a descriptor, or -1 with errno set.
  int createTemporary(bool isExecutable);
  bool exchange() const;

  std::filesystem::path target;
  std::filesystem::path temporary;
  /// Why the path could not be resolved.
  std::error_code pathError;
  bool isInPlace = false;
  std::FILE *stream = nullptr;
  State state = State::NothingToUndo;
};

/// Writes, installs and keeps one OutputFile.
std::error_code writeFile(const std::filesystem::path &path,
                          std::string_view bytes);

} // namespace mlir::tazza::files

#endif // TAZZA_FILES_OUTPUTFILE_H
