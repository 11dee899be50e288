//===- Input.cpp - Opening files, and reading programs --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "support/Input.h"

#include "support/Error.h"

#include <cstring>

using namespace tazza;
using namespace tazza::tools;

void tools::failTo(std::string_view action, std::string_view name, int error) {
  throw Error(name, ": cannot ", action, ": ", std::strerror(error));
}

File tools::openFile(const std::string &path, const char *mode,
                     std::FILE *standardStream) {
  if (path == kStandardStream)
    return {standardStream, [](std::FILE *) { return 0; }};
  File file(std::fopen(path.c_str(), mode), std::fclose);
  if (!file)
    failTo("open", path);
  return file;
}

std::string tools::getInputName(const std::string &path) {
  return path == kStandardStream ? "<stdin>" : path;
}

std::string tools::readText(const std::string &path) {
  File file = openFile(path, "rb", stdin);
  std::string text;
  char chunk[BUFSIZ];
  while (size_t count = std::fread(chunk, 1, sizeof(chunk), file.get()))
    text.append(chunk, count);
  if (std::ferror(file.get()))
    failTo("read", getInputName(path));
  return text;
}

Owned<tazza_program> tools::parseProgram(const std::string &text,
                                         const std::string &path) {
  tazza_program *program = nullptr;
  if (tazza_program_parse_trusted(text.data(), text.size(),
                                  getInputName(path).c_str(), &program))
    throw Diagnostic(tazza_last_error());
  return {program, tazza_program_destroy};
}
