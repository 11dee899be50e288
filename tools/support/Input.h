//===- Input.h - Opening files, and reading programs ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TOOLS_SUPPORT_INPUT_H
#define TOOLS_SUPPORT_INPUT_H

#include "tazza/compiler.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>

namespace tazza::tools {

/// The path that stands for a standard stream.
inline constexpr std::string_view kStandardStream = "-";

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T *)>;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

/// Throws an Error that names the file and the system's reason.
[[noreturn]] void failTo(std::string_view action, std::string_view name,
                         int error = errno);

File openFile(const std::string &path, const char *mode,
              std::FILE *standardStream);

/// Returns what messages call the input at `path`.
std::string getInputName(const std::string &path);

std::string readText(const std::string &path);

/// Parses the text that was read from `path`, or throws a Diagnostic.
Owned<tazza_program> parseProgram(const std::string &text,
                                  const std::string &path);

} // namespace tazza::tools

#endif // TOOLS_SUPPORT_INPUT_H
