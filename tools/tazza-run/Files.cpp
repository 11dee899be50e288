//===- Files.cpp - Input files, and all-or-nothing output -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza-run/Files.h"

#include "Files/OutputFile.h"
#include "support/Error.h"

#include <deque>

using namespace tazza;
using namespace tazza::tools;
using mlir::tazza::files::OutputFile;

npy::Array tools::readArray(const std::string &path) {
  return npy::read(openFile(path, "rb", stdin).get(), getInputName(path));
}

static void checkWritten(const std::string &path, std::error_code error) {
  if (error)
    failTo("write", path, error.value());
}

void tools::writeArrays(std::span<const std::string> paths,
                        std::span<const tazza_tensor> tensors) {
  std::deque<OutputFile> files(paths.begin(), paths.end());
  auto write = [&](size_t i) {
    if (paths[i] == kStandardStream)
      return npy::write(stdout, "<stdout>", tensors[i]);
    checkWritten(paths[i], files[i].open());
    npy::write(files[i].getStream(), paths[i], tensors[i]);
    checkWritten(paths[i], files[i].close());
  };

  // What cannot be taken back is written last.
  std::vector<size_t> replaced, inPlace;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i] == kStandardStream || files[i].isWrittenInPlace()) {
      inPlace.push_back(i);
      continue;
    }
    write(i);
    for (size_t other : replaced)
      if (files[other].getTarget() == files[i].getTarget())
        throw Error(paths[i], ": two results cannot share one file");
    replaced.push_back(i);
  }
  for (size_t i : inPlace)
    write(i);
  for (size_t i : replaced)
    checkWritten(paths[i], files[i].install());
  for (OutputFile &file : files)
    file.keep();
}
