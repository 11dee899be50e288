//===- Options.h - The command line of tazza-run ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_TAZZA_RUN_OPTIONS_H
#define TAZZA_TOOLS_TAZZA_RUN_OPTIONS_H

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tazza::tools {

struct Options {
  enum class Action { Run, PrintHelp, PrintVersion };

  Action action = Action::Run;
  std::string program;
  std::optional<std::string> entry;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Absent for the CPU.
  std::optional<int32_t> cudaOrdinal;
  bool plain = false;
  bool benchmark = false;
  bool profile = false;
  std::optional<std::string> trace;
};

/// Parses the words after the command's name. Throws an Error if they are bad.
Options parseOptions(std::span<char *const> words);

std::string_view getHelp();

} // namespace tazza::tools

#endif // TAZZA_TOOLS_TAZZA_RUN_OPTIONS_H
