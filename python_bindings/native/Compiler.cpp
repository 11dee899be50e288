//===- Compiler.cpp - Building and compiling programs ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Bindings.h"
#include "Errors.h"
#include "Executable.h"
#include "FrozenMemory.h"
#include "GilPolicy.h"
#include "NumPy.h"
#include "Signals.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <numeric>

using namespace tazza;
using namespace tazza::python;
using namespace nb::literals;

/// A dtype and sizes.
using Type = std::pair<tazza_dtype, std::vector<int64_t>>;
using Target = std::optional<std::string>;

static tazza_options getOptions(const Target &target, bool optimize) {
  return {.target = target ? target->c_str() : nullptr, .plain = !optimize};
}

static std::string toString(const nb::bytes &bytes) {
  return {bytes.c_str(), bytes.size()};
}

static tazza_type describe(tazza_dtype dtype,
                           const std::vector<int64_t> &sizes) {
  return {dtype, static_cast<int32_t>(sizes.size()), sizes.data()};
}

static std::vector<tazza_value> listValues(tazza_value first, size_t count) {
  std::vector<tazza_value> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

namespace {
/// A compile may outlive the call that began it, so work captures by value.
class Program {
public:
  using Handle = std::shared_ptr<tazza_program>;

  explicit Program(Handle program) : program(std::move(program)) {}
  Program(tazza_program *program, nb::tuple lentArrays)
      : program(program, tazza_program_destroy),
        lentArrays(std::move(lentArrays)) {}

  nb::tuple getLentArrays() const { return lentArrays; }

  static std::unique_ptr<Program> parse(const nb::bytes &text,
                                        const nb::bytes &name) {
    auto parsed = std::make_shared<Handle>();
    runCompiler([parsed, text = toString(text), name = toString(name)] {
      tazza_program *program;
      tazza_status status =
          tazza_program_parse(text.data(), text.size(), name.c_str(), &program);
      if (status == TAZZA_OK)
        parsed->reset(program, tazza_program_destroy);
      return status;
    });
    return std::make_unique<Program>(*parsed);
  }

  /// No other thread may be using the parts.
  static std::unique_ptr<Program> join(const std::vector<Program *> &parts) {
    std::vector<Handle> handles;
    handles.reserve(parts.size());
    for (const Program *part : parts)
      handles.push_back(part->program);
    auto joined = std::make_shared<Handle>();
    runCompiler([joined, handles] {
      std::vector<tazza_program *> programs;
      programs.reserve(handles.size());
      for (const Handle &handle : handles)
        programs.push_back(handle.get());
      tazza_program *program;
      tazza_status status =
          tazza_program_join(programs.data(), programs.size(), &program);
      if (status == TAZZA_OK)
        joined->reset(program, tazza_program_destroy);
      return status;
    });
    return std::make_unique<Program>(*joined);
  }

  std::string getText(const std::string &stage, const Target &target,
                      bool optimize) {
    auto copy = std::make_shared<std::string>();
    runCompiler(lock([=](tazza_program *program) {
      tazza_options options = getOptions(target, optimize);
      const char *text;
      tazza_status status =
          tazza_program_text(program, &options, stage.c_str(), &text);
      if (status == TAZZA_OK)
        *copy = text;
      return status;
    }));
    return std::move(*copy);
  }

  std::string getOutline() {
    std::string copy;
    check(runWithoutGil(lock([&](tazza_program *program) {
      const char *text;
      tazza_status status = tazza_program_outline(program, &text);
      if (status == TAZZA_OK)
        copy = text;
      return status;
    })));
    return copy;
  }

  int64_t countKernels() {
    auto count = std::make_shared<int64_t>();
    runCompiler(lock([=](tazza_program *program) {
      return tazza_program_count_kernels(program, count.get());
    }));
    return *count;
  }

  void splitBackward(int32_t numForwardArguments, int32_t numForwardResults) {
    runCompiler(lock([=](tazza_program *program) {
      return tazza_program_split_backward(program, numForwardArguments,
                                          numForwardResults);
    }));
  }

  void keepOnHost(const char *function, const std::vector<int32_t> &arguments) {
    check(runWithoutGil(lock([&](tazza_program *program) {
      return tazza_program_keep_on_host(program, function, arguments.data(),
                                        arguments.size());
    })));
  }

  void setUpdates(const char *function, const std::vector<int32_t> &arguments) {
    check(runWithoutGil(lock([&](tazza_program *program) {
      return tazza_program_set_updates(program, function, arguments.data(),
                                       arguments.size());
    })));
  }

  /// `sizeNames` has an entry for each of the tensor's axes, or is empty.
  template <auto SetNames>
  void nameTensor(const char *function, int32_t position,
                  const std::string &name,
                  const std::vector<std::optional<std::string>> &sizeNames) {
    std::vector<const char *> sizes;
    sizes.reserve(sizeNames.size());
    for (const std::optional<std::string> &size : sizeNames)
      sizes.push_back(size ? size->c_str() : nullptr);
    check(runWithoutGil(lock([&](tazza_program *program) {
      return SetNames(program, function, position, name.c_str(),
                      sizes.empty() ? nullptr : sizes.data());
    })));
  }

  void exportTo(const nb::bytes &path, const std::vector<std::string> &targets,
                bool shared) {
    runCompiler(lock([=, stem = toString(path)](tazza_program *program) {
      std::vector<const char *> names;
      names.reserve(targets.size());
      for (const std::string &target : targets)
        names.push_back(target.c_str());
      tazza_export_options options{.targets = names.data(),
                                   .num_targets =
                                       static_cast<int32_t>(names.size()),
                                   .shared = shared};
      return tazza_program_export(program, stem.c_str(), &options);
    }));
  }

  Executable compile(const Target &target, bool optimize,
                     const std::optional<Executable> &earlier) {
    return load([=](tazza_program *program, tazza_executable **executable) {
      tazza_options options = getOptions(target, optimize);
      return tazza_recompile(program, &options,
                             earlier ? earlier->get() : nullptr, executable);
    });
  }

  Executable compileForProfile(const Target &target, bool optimize) {
    return load([=](tazza_program *program, tazza_executable **executable) {
      tazza_options options = getOptions(target, optimize);
      return tazza_compile_for_profile(program, &options, executable);
    });
  }

private:
  Executable
  load(std::function<tazza_status(tazza_program *, tazza_executable **)> make) {
    auto compiled = std::make_shared<std::optional<Executable>>();
    runCompiler(
        lock([compiled, make = std::move(make)](tazza_program *program) {
          tazza_executable *executable;
          tazza_status status = make(program, &executable);
          if (status == TAZZA_OK)
            compiled->emplace(executable);
          return status;
        }));
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a failure has thrown.
    return **compiled;
  }

  /// Binds `work` to this program, which it is to have to itself.
  std::function<tazza_status()>
  lock(std::function<tazza_status(tazza_program *)> work) {
    // A fork waits for the work, but not for its thread to unlock.
    if (process != getpid()) {
      process = getpid();
      mutex = std::make_shared<std::mutex>();
    }
    return [program = program, mutex = mutex, work = std::move(work)] {
      std::scoped_lock lock(*mutex);
      return work(program.get());
    };
  }

  Handle program;
  nb::tuple lentArrays;
  std::shared_ptr<std::mutex> mutex;
  /// The process that `mutex` was made in.
  pid_t process = 0;
};

class Builder {
public:
  explicit Builder(const char *functionName)
      : builder(tazza_builder_create(functionName), tazza_builder_destroy) {}

  void locate(const nb::bytes &file, int32_t line) {
    tazza_builder_locate(builder.get(), file.c_str(), line, /*column=*/0);
  }

  tazza_value addArgument(tazza_dtype dtype,
                          const std::vector<int64_t> &sizes) {
    tazza_type type = describe(dtype, sizes);
    tazza_value value;
    check(tazza_builder_add_argument(builder.get(), &type, &value));
    return value;
  }

  tazza_value addConstant(nb::handle array) {
    if (!isArray(array))
      raiseError(TAZZA_ERROR_INTERNAL, "a constant must be a NumPy array");
    ArrayView view;
    viewNumPyArray(array, view);
    const FrozenMemory *frozen =
        view.rank > 0 && isDense(view) ? FrozenMemory::of(array) : nullptr;
    if (!isDense(view))
      viewNumPyArray(copyOnHost(view), view);
    tazza_type type{view.dtype, view.rank, view.sizes};
    tazza_value value;
    if (!frozen) {
      check(
          tazza_builder_add_constant(builder.get(), &type, view.data, &value));
      return value;
    }
    check(tazza_builder_lend_constant(
        builder.get(), &type, view.data,
        [](void *owner) { delete static_cast<FrozenMemory *>(owner); },
        new FrozenMemory(*frozen), &value));
    lentArrays[nb::make_tuple(reinterpret_cast<uintptr_t>(view.data),
                              PyArray_NBYTES(asArray(array)))] = array;
    return value;
  }

  std::vector<tazza_value> addOp(const char *name,
                                 const std::vector<tazza_value> &operands,
                                 const char *attributes,
                                 const std::vector<tazza_region> &regions) {
    tazza_value first;
    int32_t count;
    check(tazza_builder_add_region_op(
        builder.get(), name, operands.data(), operands.size(), attributes,
        regions.data(), regions.size(), &first, &count));
    return listValues(first, count);
  }

  std::vector<tazza_value> addCall(const nb::bytes &text, const nb::bytes &name,
                                   const char *function,
                                   const std::vector<tazza_value> &operands) {
    tazza_value first;
    int32_t count;
    check(tazza_builder_add_call(builder.get(), text.c_str(), text.size(),
                                 name.c_str(), function, operands.data(),
                                 operands.size(), &first, &count));
    // The outline leaves out the text's arrays, as it does those that are lent.
    lentArrays[text] = own(PyArray_FromBuffer(
        text.ptr(), PyArray_DescrFromType(NPY_UINT8), text.size(), 0));
    return listValues(first, count);
  }

  std::pair<tazza_region, std::vector<tazza_value>>
  openRegion(const std::vector<std::optional<Type>> &parameters) {
    std::vector<tazza_type> types(parameters.size());
    std::vector<const tazza_type *> pointers(parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (const std::optional<Type> &tensor = parameters[i]) {
        types[i] = describe(tensor->first, tensor->second);
        pointers[i] = &types[i];
      }
    }
    tazza_region region;
    tazza_value first;
    check(tazza_builder_open_region(builder.get(), pointers.data(),
                                    pointers.size(), &region, &first));
    return {region, listValues(first, parameters.size())};
  }

  void closeRegion(const std::vector<tazza_value> &yielded) {
    check(tazza_builder_close_region(builder.get(), yielded.data(),
                                     yielded.size()));
  }

  void dropRegion(tazza_region region) {
    check(tazza_builder_drop_region(builder.get(), region));
  }

  Type getType(tazza_value value) const {
    tazza_tensor type;
    check(tazza_builder_get_type(builder.get(), value, &type));
    return {type.dtype, {type.sizes, type.sizes + type.rank}};
  }

  std::unique_ptr<Program> finish(const std::vector<tazza_value> &results) {
    tazza_program *program;
    check(tazza_builder_finish(builder.get(), results.data(), results.size(),
                               &program));
    return std::make_unique<Program>(program, nb::tuple(lentArrays.values()));
  }

private:
  std::unique_ptr<tazza_builder, decltype(&tazza_builder_destroy)> builder;
  /// By their addresses and sizes, in the order of their first uses.
  nb::dict lentArrays;
};
} // namespace

static std::vector<Type> getTypes(const tazza_type *first, int32_t count) {
  std::vector<Type> types;
  for (const tazza_type &type : std::span(first, count))
    types.emplace_back(type.dtype,
                       std::vector(type.sizes, type.sizes + type.rank));
  return types;
}

static auto describeFunctions(const Executable &executable) {
  std::vector<std::tuple<std::string, std::vector<Type>, std::vector<Type>>>
      descriptions;
  for (const tazza_function &function : executable.getFunctions())
    descriptions.emplace_back(function.name,
                              getTypes(function.types, function.num_arguments),
                              getTypes(function.types + function.num_arguments,
                                       function.num_results));
  return descriptions;
}

static std::vector<int32_t> listWritten(const Executable &executable,
                                        size_t functionIndex) {
  if (functionIndex >= executable.getFunctions().size())
    raiseError(TAZZA_ERROR_INTERNAL, "there is no such compiled function");
  const tazza_function &function = executable.getFunctions()[functionIndex];
  std::vector<int32_t> positions;
  for (int32_t i = 0; i < function.num_arguments; ++i)
    if (tazza_argument_is(&function, i, TAZZA_WRITTEN))
      positions.push_back(i);
  return positions;
}

static std::string getReport(const Executable &executable, const char *format) {
  const char *text;
  check(tazza_executable_report(executable.get(), format, &text));
  return text;
}

static Executable openLibrary(const nb::bytes &path) {
  const char *file = path.c_str();
  tazza_executable *executable;
  check(
      runWithoutGil([&] { return tazza_executable_open(file, &executable); }));
  return Executable(executable);
}

static nb::object checkCache() {
  if (runWithoutGil(tazza_cache_check) == TAZZA_OK)
    return nb::str("");
  return own(PyUnicode_DecodeFSDefault(tazza_last_error()));
}

void python::bindCompiler(nb::module_ &scope) {
  scope.def("check_cache", checkCache);
  scope.def("clear_cache", [] { check(runWithoutGil(tazza_cache_clear)); });
  nb::class_<Executable>(scope, "Executable")
      .def_static("open", openLibrary)
      .def_prop_ro("is_for_gpu", &Executable::isForGpu)
      .def_prop_ro("was_cached", &Executable::wasCached)
      .def("report", getReport)
      .def("list_written", listWritten)
      .def_prop_ro("functions", describeFunctions);
  nb::class_<Program>(scope, "Program")
      .def_static("parse", &Program::parse)
      .def_static("join", &Program::join)
      .def("text", &Program::getText, "stage"_a, "target"_a.none(),
           "optimize"_a)
      .def("outline", &Program::getOutline)
      .def_prop_ro("lent_arrays", &Program::getLentArrays)
      .def("count_kernels", &Program::countKernels)
      .def("split_backward", &Program::splitBackward)
      .def("keep_on_host", &Program::keepOnHost)
      .def("set_updates", &Program::setUpdates)
      .def("name_argument", &Program::nameTensor<tazza_program_name_argument>)
      .def("name_result", &Program::nameTensor<tazza_program_name_result>)
      .def("export", &Program::exportTo)
      .def("compile", &Program::compile, "target"_a.none(), "optimize"_a,
           "earlier"_a = nb::none())
      .def("compile_for_profile", &Program::compileForProfile,
           "target"_a.none(), "optimize"_a);
  nb::class_<Builder>(scope, "Builder")
      .def(nb::init<const char *>())
      .def("locate", &Builder::locate)
      .def("add_argument", &Builder::addArgument)
      .def("add_constant", &Builder::addConstant)
      .def("add_op", &Builder::addOp, "name"_a, "operands"_a, "attributes"_a,
           "regions"_a = std::vector<tazza_region>())
      .def("add_call", &Builder::addCall)
      .def("open_region", &Builder::openRegion)
      .def("close_region", &Builder::closeRegion)
      .def("drop_region", &Builder::dropRegion)
      .def("get_type", &Builder::getType)
      .def("finish", &Builder::finish);
}
