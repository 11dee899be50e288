//===- Options.cpp - The command line of tazza-run ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza-run/Options.h"

#include "support/Arguments.h"
#include "support/Error.h"
#include "tazza-run/Device.h"

#include <algorithm>
#include <charconv>

using namespace tazza;
using namespace tazza::tools;

std::string_view tools::getHelp() {
  return R"(usage: tazza-run FILE.mlir [OPTION...]

Compiles a module and calls one of its functions on NumPy .npy files. A file
named - is standard input, or for --output, standard output.

  --entry NAME   the function to call, if more than one is public
  --input FILE   the next argument; give one for each
  --output FILE  where to write the next result; give one for each
  --device NAME  where to run: cpu (the default), cuda or cuda:N
  -O0            compile to plain CPU loops, in place of the tuned pipeline
  --benchmark    time the compile and repeated calls; --output is then optional
  --profile      print each kernel's time, bytes, arithmetic and source lines;
                 --output is then optional
  --trace FILE   profile, and write a trace for Perfetto or chrome://tracing
  --help         print this text
  --version      print the version

After an error the exit status is 1, and no output file has changed.
TAZZA_NUM_THREADS sets the number of threads.
)";
}

/// Returns the ordinal of a CUDA device, or nothing for the CPU.
static std::optional<int32_t> parseDevice(std::string_view name) {
  if (name == "cpu")
    return std::nullopt;
  if (name == "cuda")
    return Device::kAnyGpu;
  constexpr std::string_view kPrefix = "cuda:";
  if (name.starts_with(kPrefix)) {
    int32_t ordinal = -1;
    const char *end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, ordinal).ptr ==
            end &&
        ordinal >= 0)
      return ordinal;
  }
  throw Error("unknown device '", name, "'; expected cpu, cuda or cuda:N");
}

Options tools::parseOptions(std::span<char *const> words) {
  Options options;
  while (!words.empty() && options.action == Options::Action::Run) {
    std::string_view word = words[0];
    words = words.subspan(1);

    if (word == "--help" || word == "-h") {
      options.action = Options::Action::PrintHelp;
    } else if (word == "--version") {
      options.action = Options::Action::PrintVersion;
    } else if (word == "-O0") {
      options.plain = true;
    } else if (word == "--benchmark") {
      options.benchmark = true;
    } else if (word == "--profile") {
      options.profile = true;
    } else if (auto trace = matchValued("--trace", word, words)) {
      options.profile = true;
      options.trace = trace;
    } else if (auto entry = matchValued("--entry", word, words)) {
      options.entry = entry;
    } else if (auto input = matchValued("--input", word, words)) {
      options.inputs.push_back(*input);
    } else if (auto output = matchValued("--output", word, words)) {
      options.outputs.push_back(*output);
    } else if (auto device = matchValued("--device", word, words)) {
      options.cudaOrdinal = parseDevice(*device);
    } else if (word.starts_with('-') && word != "-") {
      throw Error("unknown option '", word, "'; see --help");
    } else if (!options.program.empty()) {
      throw Error("expected one module, but got '", options.program, "' and '",
                  word, "'; each array needs its own --input or --output");
    } else {
      options.program = word;
    }
  }
  if (options.action != Options::Action::Run)
    return options;
  if (options.program.empty())
    throw Error("expected a .mlir file, or - for standard input; see --help");
  if (options.plain && options.cudaOrdinal)
    throw Error("-O0 compiles for the CPU alone, and not for --device cuda");
  if (options.trace == "-" && std::ranges::count(options.outputs, "-") > 0)
    throw Error("--trace and --output cannot share standard output");
  if (options.benchmark && options.profile)
    throw Error("a profile slows the calls that --benchmark would time; choose "
                "one");
  return options;
}
