//===- Staging.cpp - Writes files all or nothing --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Staging.h"

#include "Driver/Error.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::tazza;
namespace fs = llvm::sys::fs;

static llvm::Error failToWrite(const Twine &path, std::error_code error) {
  if (!error)
    return llvm::Error::success();
  return makeError(TAZZA_ERROR_VALUE,
                   path + ": cannot write: " + error.message());
}

Staging::~Staging() {
  if (!folder.empty())
    std::ignore = fs::remove_directories(folder);
}

llvm::Error Staging::open() {
  SmallString<128> prefix(destination + "/.tazza"), made;
  // A relative prefix would be taken to lie in the system's temporary folder.
  std::error_code error = fs::make_absolute(prefix);
  if (!error)
    error = fs::create_directories(destination, /*IgnoreExisting=*/true,
                                   fs::all_all);
  if (!error)
    error = fs::createUniqueDirectory(prefix, made);
  if (!error)
    folder = made;
  return failToWrite(destination, error);
}

std::string Staging::getPath(StringRef name) const {
  return (folder + "/" + name).str();
}

llvm::Error Staging::write(StringRef name, StringRef bytes) const {
  std::error_code error;
  llvm::raw_fd_ostream file(getPath(name), error);
  if (!error) {
    file << bytes;
    file.close();
    error = file.error();
    // A stream that dies with an error ends the process.
    file.clear_error();
  }
  return failToWrite(destination + "/" + name, error);
}

llvm::Error Staging::publish(ArrayRef<std::string> names) const {
  // Within one folder, little else can make a later rename fail.
  for (StringRef name : names)
    if (fs::is_directory(destination + "/" + name))
      return failToWrite(destination + "/" + name,
                         std::make_error_code(std::errc::is_a_directory));
  for (StringRef name : names)
    if (std::error_code error =
            fs::rename(getPath(name), destination + "/" + name))
      return failToWrite(destination + "/" + name, error);
  return llvm::Error::success();
}
