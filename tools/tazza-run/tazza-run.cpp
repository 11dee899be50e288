//===- tazza-run.cpp - Runs a function on .npy files ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "support/Error.h"
#include "support/ProgressLine.h"
#include "tazza-run/Device.h"
#include "tazza-run/Files.h"
#include "tazza-run/Options.h"
#include "tazza/compiler.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <memory>
#include <utility>

using namespace tazza::tools;

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

namespace {
/// One function with its arguments read.
class Call {
public:
  Call(const tazza_function &function, Device &device,
       std::span<const std::string> inputPaths)
      : function(function), device(device), inputPaths(inputPaths),
        results(function.num_results) {
    for (const std::string &path : inputPaths)
      arrays.push_back(readArray(path));
    for (npy::Array &array : arrays) {
      auto position = static_cast<int32_t>(arguments.size());
      tazza_tensor &argument = arguments.emplace_back(array.asTensor());
      if (tazza_argument_is(&function, position, TAZZA_WRITTEN)) {
        device.allocate(argument);
        written.push_back(position);
      } else if (!tazza_argument_is(&function, position, TAZZA_ON_HOST)) {
        argument = device.copyFromHost(argument);
      }
    }
  }

  /// Gives the arguments that a call writes the contents of their files.
  void reset() {
    for (int32_t position : written)
      device.store(arguments[position], arrays[position].asTensor());
  }

  size_t countWritten() const { return written.size(); }

  /// Returns once the results are complete.
  void execute() {
    tazza_status status = tazza_call_with_provider(
        &function, device.getContext(), arguments.data(), results.data(),
        provideResults, this);
    if (failure)
      std::rethrow_exception(failure);
    check(status);
    device.synchronize();
  }

  /// The results, and then the arguments that were written.
  std::vector<tazza_tensor> copyOutputsToHost() const {
    std::vector<tazza_tensor> copies = results;
    for (int32_t position : written)
      copies.push_back(arguments[position]);
    for (tazza_tensor &result : copies)
      result = device.copyToHost(result);
    return copies;
  }

private:
  /// Every call has the same arguments, so the first one's memory fits all.
  static tazza_status provideResults(void *self, tazza_tensor *) {
    auto &call = *static_cast<Call *>(self);
    try {
      if (!std::exchange(call.hasResults, true))
        for (tazza_tensor &result : call.results)
          call.device.allocate(result);
      return TAZZA_OK;
    } catch (...) {
      call.failure = std::current_exception();
      return TAZZA_ERROR_MEMORY;
    }
  }

  /// The runtime knows arguments only by number, so notes add their files.
  void check(tazza_status status) const {
    if (status == TAZZA_OK)
      return;
    std::ostringstream notes;
    for (size_t i = 0; i < arrays.size(); ++i)
      notes << "\nnote: argument " << i << " is " << getInputName(inputPaths[i])
            << ": " << tazza_dtype_name(arrays[i].dtype) << " of shape "
            << formatShape(arrays[i].shape);
    throw Error(tazza_last_error(), notes.str());
  }

  const tazza_function &function;
  Device &device;
  std::span<const std::string> inputPaths;
  std::vector<npy::Array> arrays;
  std::vector<tazza_tensor> arguments;
  std::vector<int32_t> written;
  std::vector<tazza_tensor> results;
  bool hasResults = false;
  /// What `provideResults` could not throw through the runtime.
  std::exception_ptr failure;
};
} // namespace

static Owned<tazza_executable>
compile(const std::string &text, const Device &device, const Options &options) {
  Owned<tazza_program> program = parseProgram(text, options.program);
  tazza_options compileOptions = {};
  compileOptions.target = device.getTarget();
  compileOptions.plain = options.plain;
  tazza_executable *executable = nullptr;
  auto load = [&] {
    return (options.profile ? tazza_compile_for_profile : tazza_compile)(
        program.get(), &compileOptions, &executable);
  };
  if (ProgressLine().follow(load))
    throw Diagnostic(tazza_last_error());
  return {executable, tazza_executable_destroy};
}

static const tazza_function &findEntry(const tazza_module &module,
                                       const Options &options) {
  std::span<const tazza_function> functions(module.functions,
                                            module.num_functions);
  std::string file = getInputName(options.program);
  if (functions.empty())
    throw Error(file, " has no public function");
  if (!options.entry && functions.size() == 1)
    return functions.front();

  std::string names;
  for (const tazza_function &function : functions) {
    if (options.entry == function.name)
      return function;
    names.append(names.empty() ? "" : ", ").append(function.name);
  }
  if (options.entry)
    throw Error(file, " has no public function '", *options.entry,
                "'; it has: ", names);
  throw Error(file, " has ", functions.size(),
              " public functions; choose one with --entry: ", names);
}

static void checkFileCount(const tazza_function &function, size_t expected,
                           std::string_view kind, size_t given,
                           std::string_view option) {
  if (given != expected)
    throw Error("function '", function.name, "' has ",
                formatCount(expected, kind), ", but got ", given, " ", option);
}

static std::vector<Milliseconds> repeat(Call &call) {
  constexpr Milliseconds kBudget(500);
  constexpr size_t kMinCalls = 5;
  constexpr size_t kMaxCalls = 10'000;

  std::vector<Milliseconds> times;
  auto deadline = Clock::now() + kBudget;
  while (times.size() < kMinCalls ||
         (times.size() < kMaxCalls && Clock::now() < deadline)) {
    call.reset();
    Clock::time_point start = Clock::now();
    call.execute();
    times.emplace_back(Clock::now() - start);
  }
  return times;
}

static std::string getReport(tazza_executable &executable, const char *format) {
  const char *text;
  if (tazza_executable_report(&executable, format, &text))
    throw Error(tazza_last_error());
  return text;
}

static void benchmark(Call &call, const Device &device,
                      Milliseconds compileTime, std::ostream &out) {
  std::vector<Milliseconds> times = repeat(call);
  std::ranges::sort(times);
  out << std::fixed << std::setprecision(1)
      << "compile: " << compileTime.count() << " ms\n"
      << std::setprecision(4) << "run: " << times[times.size() / 2].count()
      << " ms (median of " << times.size() << " calls; fastest "
      << times.front().count() << " ms; " << device.describe() << ")\n";
}

static void run(const Options &options) {
  std::string text = readText(options.program);
  std::unique_ptr<Device> device = Device::open(options.cudaOrdinal);
  Clock::time_point start = Clock::now();
  Owned<tazza_executable> executable = compile(text, *device, options);
  Milliseconds compileTime = Clock::now() - start;

  const tazza_function &function =
      findEntry(*tazza_executable_module(executable.get()), options);
  checkFileCount(function, function.num_arguments, "argument",
                 options.inputs.size(), "--input");
  Call call(function, *device, options.inputs);
  if (!(options.benchmark || options.profile) || !options.outputs.empty())
    checkFileCount(function, function.num_results + call.countWritten(),
                   "result", options.outputs.size(), "--output");

  call.reset();
  call.execute();
  bool isStdoutTaken = std::ranges::count(options.outputs, kStandardStream) ||
                       options.trace == kStandardStream;
  std::ostream &out = isStdoutTaken ? std::cerr : std::cout;
  if (options.benchmark)
    benchmark(call, *device, compileTime, out);
  if (options.profile) {
    repeat(call);
    out << getReport(*executable, "table");
  }

  std::vector<Output> outputs;
  if (!options.outputs.empty())
    for (const tazza_tensor &result : call.copyOutputsToHost())
      outputs.push_back({options.outputs[outputs.size()], result});
  if (options.trace)
    outputs.push_back({*options.trace, getReport(*executable, "trace")});
  writeOutputs(outputs);
}

int main(int argc, char **argv) try {
  // A failed write must be an error, which cleans up, and not a fatal signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  Options options = parseOptions({argv + 1, argv + argc});
  switch (options.action) {
  case Options::Action::Run:
    run(options);
    break;
  case Options::Action::PrintHelp:
    std::cout << getHelp();
    break;
  case Options::Action::PrintVersion:
    std::cout << "tazza-run " TAZZA_VERSION "\n";
    break;
  }
  return EXIT_SUCCESS;
} catch (const Diagnostic &diagnostic) {
  std::cerr << diagnostic.what() << '\n';
  return EXIT_FAILURE;
} catch (const std::exception &error) {
  std::cerr << "tazza-run: error: " << error.what() << '\n';
  return EXIT_FAILURE;
}
