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

static void writeContent(FILE *stream, const std::string &name,
                         const Output &output) {
  if (const auto *tensor = std::get_if<tazza_tensor>(&output.content))
    return npy::write(stream, name, *tensor);
  if (fputs(std::get<std::string>(output.content).c_str(), stream) == EOF ||
      fflush(stream) == EOF)
    failTo("write", name, errno);
}

void tools::writeOutputs(std::span<const Output> outputs) {
  std::vector<std::string> paths;
  for (const Output &output : outputs)
    paths.push_back(output.path);
  std::deque<OutputFile> files(paths.begin(), paths.end());
  auto write = [&](size_t i) {
    if (paths[i] == kStandardStream)
      return writeContent(stdout, "<stdout>", outputs[i]);
    checkWritten(paths[i], files[i].open());
    writeContent(files[i].getStream(), paths[i], outputs[i]);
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
