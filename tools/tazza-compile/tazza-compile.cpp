//===- tazza-compile.cpp - Compiles a module to a C library ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "support/Arguments.h"
#include "support/Error.h"
#include "support/Input.h"
#include "support/ProgressLine.h"

#include <csignal>
#include <iostream>
#include <vector>

using namespace tazza::tools;

static constexpr std::string_view kHelp =
    R"(usage: tazza-compile FILE.mlir -o DIR/NAME [OPTION...]

Compiles a module's public functions to DIR/NAME.h and DIR/libNAME.a. A file
named - is standard input.

  --target T   x86-64, x86-64-v2, x86-64-v3, x86-64-v4, native, aarch64, or a
               GPU as in cuda:sm_90. Levels of x86-64 can be repeated, and the
               library picks one as it runs. Default: x86-64, -v3 and -v4
  --shared     have the system's C compiler link DIR/libNAME.so instead
  --help       print this text
  --version    print the version

After an error the exit status is 1, and no output file has changed.
)";

static void run(std::span<char *const> words) {
  std::string input, output;
  std::vector<std::string> targets;
  tazza_export_options options = {};
  while (!words.empty()) {
    std::string_view word = words[0];
    words = words.subspan(1);
    if (word == "--help" || word == "-h" || word == "--version") {
      std::cout << (word == "--version" ? "tazza-compile " TAZZA_VERSION "\n"
                                        : kHelp);
      return;
    }
    if (word == "--shared")
      options.shared = true;
    else if (auto path = matchValued("-o", word, words))
      output = *path;
    else if (auto target = matchValued("--target", word, words))
      targets.push_back(*target);
    else if (word.starts_with('-') && word != kStandardStream)
      throw Error("unknown option '", word, "'; see --help");
    else if (!input.empty())
      throw Error("expected one module, but got '", input, "' and '", word,
                  "'");
    else
      input = word;
  }
  if (input.empty())
    throw Error("expected a .mlir file, or - for standard input; see --help");
  if (output.empty())
    throw Error("expected -o DIR/NAME; see --help");

  std::vector<const char *> names;
  names.reserve(targets.size());
  for (const std::string &target : targets)
    names.push_back(target.c_str());
  options.targets = names.data();
  options.num_targets = static_cast<int32_t>(names.size());
  Owned<tazza_program> program = parseProgram(readText(input), input);
  auto compile = [&] {
    return tazza_program_export(program.get(), output.c_str(), &options);
  };
  if (ProgressLine().follow(compile) == TAZZA_OK)
    return;
  std::string_view message = tazza_last_error();
  if (message.starts_with(getInputName(input) + ":"))
    throw Diagnostic(tazza_last_error());
  throw Error(message);
}

int main(int argc, char **argv) try {
  // A failed write must be an error, which cleans up, and not a fatal signal.
  std::signal(SIGXFSZ, SIG_IGN);
  run({argv + 1, argv + argc});
  return EXIT_SUCCESS;
} catch (const Diagnostic &diagnostic) {
  std::cerr << diagnostic.what() << '\n';
  return EXIT_FAILURE;
} catch (const std::exception &error) {
  std::cerr << "tazza-compile: error: " << error.what() << '\n';
  return EXIT_FAILURE;
}
