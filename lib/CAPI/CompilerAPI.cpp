//===- CompilerAPI.cpp - The C interface of the compiler ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/compiler.h"

#include "CAPI/Guard.h"
#include "CAPI/StaticObjects.h"
#include "Driver/OptMain.h"
#include "Driver/ProgramBuilder.h"
#include "Export/Export.h"
#include "JIT/Compilation.h"
#include "JIT/DiskCache.h"
#include "JIT/Executable.h"
#include "JIT/SharedLibrary.h"
#include "Support/ABI.h"
#include "Support/Error.h"
#include "Support/Interrupts.h"
#include "core/Error.h"
#include "export/Embedded.h"
#include "tazza/cuda.h"
#include "llvm/Support/FileSystem.h"

using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using mlir::tazza::CompileOptions;
using mlir::tazza::makeError;
using mlir::tazza::Program;
using tazza::jit::DiskCache;
using tazza::jit::Executable;
using tazza::jit::Profile;

struct tazza_program {
  std::unique_ptr<Program> program;
  std::string text;
};

struct tazza_executable {
  const tazza_module *module;
  /// Null for an exported library, which stays loaded.
  std::unique_ptr<Executable> owner;
  bool wasCached;
  /// Kept only if it could serve other constants.
  std::shared_ptr<const tazza::jit::Code> code = nullptr;
  std::unique_ptr<Profile> profile = nullptr;
  std::string report = {};
};

struct tazza_builder {
  mlir::tazza::ProgramBuilder builder;
};

static tazza_status report(Error error,
                           tazza_status status = TAZZA_ERROR_INTERNAL) {
  if (!error)
    return TAZZA_OK;
  llvm::visitErrors(error, [&](const llvm::ErrorInfoBase &info) {
    if (info.isA<mlir::tazza::StatusError>())
      status = static_cast<const mlir::tazza::StatusError &>(info).getStatus();
  });
  return tazza::runtime::fail(status, "%s", toString(std::move(error)).c_str());
}

/// Every call that enters the compiler goes through this.
static tazza_status run(llvm::function_ref<Error()> work) {
  const tazza_interrupt *interrupt = tazza_get_interrupt();
  return report(tazza::jit::runGuarded([&] {
    mlir::tazza::InterruptScope scope(interrupt);
    return work();
  }));
}

/// Hands a value to `use`, which may fail in turn, or passes its error on.
template <typename T, typename Use>
static Error with(Expected<T> value, Use use) {
  if (!value)
    return value.takeError();
  if constexpr (std::is_void_v<std::invoke_result_t<Use, T>>) {
    use(std::move(*value));
    return Error::success();
  } else {
    return use(std::move(*value));
  }
}

static mlir::tazza::ExportKit getExportKit() {
  using namespace tazza::embedded;
  return {getTypesHeader(), getX86Runtime(), getCudaRuntime(), getArmRuntime()};
}

static tazza_status checkList(const void *items, int32_t count) {
  if (count < 0 || (count > 0 && !items))
    return tazza::runtime::fail(TAZZA_ERROR_VALUE,
                                "there is no list of %d items", count);
  return TAZZA_OK;
}

/// As `run`, for a call that takes a list.
static tazza_status
runOnList(const int32_t *items, int32_t count,
          llvm::function_ref<Error(ArrayRef<int32_t>)> work) {
  if (tazza_status status = checkList(items, count))
    return status;
  return run([&] { return work(ArrayRef(items, count)); });
}

static Error wrap(Expected<std::unique_ptr<Program>> made,
                  tazza_program **program) {
  return with(std::move(made), [&](std::unique_ptr<Program> owned) {
    *program = new tazza_program{std::move(owned), {}};
  });
}

static tazza_status
runWithOptions(const tazza_options *options,
               llvm::function_ref<Error(const CompileOptions &)> work) {
  using mlir::tazza::Target;
  return run([&] {
    return with(Target::lookUp(options ? options->target : nullptr),
                [&](Target target) {
                  return work({std::move(target), options && options->plain});
                });
  });
}

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

tazza_status tazza_program_parse(const char *text, size_t length,
                                 const char *name, tazza_program **program) {
  return run([&] {
    return wrap(Program::parse({text, length}, name, /*isTrusted=*/false),
                program);
  });
}

tazza_status tazza_program_parse_trusted(const char *text, size_t length,
                                         const char *name,
                                         tazza_program **program) {
  return run([&] {
    return wrap(Program::parse({text, length}, name, /*isTrusted=*/true),
                program);
  });
}

void tazza_program_destroy(tazza_program *program) { delete program; }

tazza_status tazza_program_keep_on_host(tazza_program *program,
                                        const char *function,
                                        const int32_t *arguments,
                                        int32_t num_arguments) {
  return runOnList(arguments, num_arguments, [&](ArrayRef<int32_t> list) {
    return program->program->keepOnHost(function, list);
  });
}

tazza_status tazza_program_set_updates(tazza_program *program,
                                       const char *function,
                                       const int32_t *arguments,
                                       int32_t num_results) {
  return runOnList(arguments, num_results, [&](ArrayRef<int32_t> list) {
    return program->program->setUpdates(function, list);
  });
}

tazza_status tazza_program_text(tazza_program *program,
                                const tazza_options *options, const char *stage,
                                const char **text) {
  return runWithOptions(options, [&](const CompileOptions &converted) {
    return with(program->program->print(stage, converted),
                [&](std::string printed) {
                  program->text = std::move(printed);
                  *text = program->text.c_str();
                });
  });
}

tazza_status tazza_program_outline(tazza_program *program, const char **text) {
  return run([&] {
    program->text = program->program->printOutline();
    *text = program->text.c_str();
    return Error::success();
  });
}

tazza_status tazza_program_count_kernels(tazza_program *program,
                                         int64_t *count) {
  return run([&] { return program->program->countKernels().moveInto(*count); });
}

tazza_status tazza_program_split_backward(tazza_program *program,
                                          int32_t num_forward_arguments,
                                          int32_t num_forward_results) {
  return run([&] {
    return program->program->splitBackward(num_forward_arguments,
                                           num_forward_results);
  });
}

tazza_status tazza_program_name_argument(tazza_program *program,
                                         const char *function, int32_t argument,
                                         const char *name,
                                         const char *const *size_names) {
  return run([&] {
    return program->program->nameArgument(function, argument, name, size_names);
  });
}

tazza_status tazza_program_export(tazza_program *program, const char *path,
                                  const tazza_export_options *options) {
  mlir::tazza::ExportOptions converted;
  if (options) {
    if (options->num_targets < 0 || (options->num_targets && !options->targets))
      return tazza::runtime::fail(TAZZA_ERROR_VALUE,
                                  "there is no list of %d targets",
                                  options->num_targets);
    converted.targets.assign(options->targets,
                             options->targets + options->num_targets);
    converted.shared = options->shared;
  }
  return run([&] {
    return exportLibrary(*program->program, path, converted, getExportKit());
  });
}

//===----------------------------------------------------------------------===//
// Executables and their cache
//===----------------------------------------------------------------------===//

static Error load(Program &program, const CompileOptions &options,
                  const tazza_executable *earlier,
                  std::unique_ptr<Profile> profile,
                  tazza_executable **executable) {
  if (!options.target.runsHere)
    return makeError(TAZZA_ERROR_UNSUPPORTED, "this CPU cannot run code for " +
                                                  options.target.getName());

  Expected<tazza::jit::Compilation> compiled =
      profile ? compileForProfile(program, options, *profile)
              : tazza::jit::compile(program, options,
                                    earlier ? earlier->code : nullptr);
  if (!compiled)
    return compiled.takeError();
  auto constants = compiled->code->initializer.run(program.getConstants());
  if (!constants)
    return constants.takeError();
  return with(Executable::load(compiled->code->objects, *constants),
              [&](std::unique_ptr<Executable> loaded) {
                *executable = new tazza_executable{
                    loaded->getModule(), std::move(loaded), compiled->wasCached,
                    constants->empty() || profile ? nullptr : compiled->code,
                    std::move(profile)};
              });
}

tazza_status tazza_compile(tazza_program *program, const tazza_options *options,
                           tazza_executable **executable) {
  return tazza_recompile(program, options, /*earlier=*/nullptr, executable);
}

tazza_status tazza_recompile(tazza_program *program,
                             const tazza_options *options,
                             const tazza_executable *earlier,
                             tazza_executable **executable) {
  return runWithOptions(options, [&](const CompileOptions &converted) {
    return load(*program->program, converted, earlier, /*profile=*/nullptr,
                executable);
  });
}

tazza_status tazza_compile_for_profile(tazza_program *program,
                                       const tazza_options *options,
                                       tazza_executable **executable) {
  return runWithOptions(options, [&](const CompileOptions &converted) {
    return load(*program->program, converted, /*earlier=*/nullptr,
                std::make_unique<Profile>(), executable);
  });
}

tazza_status tazza_executable_report(tazza_executable *executable,
                                     const char *format, const char **text) {
  if (!executable->profile)
    return tazza::runtime::fail(TAZZA_ERROR_VALUE,
                                "the code was not compiled for a profile");
  return report(with(formatReport(*executable->profile, format),
                     [&](std::string printed) {
                       executable->report = std::move(printed);
                       *text = executable->report.c_str();
                     }));
}

tazza_status tazza_executable_open(const char *path,
                                   tazza_executable **executable) {
  return report(with(tazza::jit::openSharedLibrary(path),
                     [&](const tazza_module *module) {
                       *executable = new tazza_executable{module, {}, false};
                     }));
}

const tazza_module *
tazza_executable_module(const tazza_executable *executable) {
  return executable->module;
}

int32_t tazza_executable_was_cached(const tazza_executable *executable) {
  return executable->wasCached;
}

void tazza_executable_destroy(tazza_executable *executable) {
  if (!executable)
    return;
  // Devices know a module by its address, which the next one may reuse.
  tazza_cuda_unload(tazza_executable_module(executable));
  tazza::jit::ForkDelay delay;
  delete executable;
}

tazza_status tazza_cache_check() {
  std::string path = DiskCache::getPath();
  if (path.empty())
    return TAZZA_OK;
  auto check = [](DiskCache cache) { return cache.checkWritable(); };
  return report(with(DiskCache::open(path), check), TAZZA_ERROR_UNSUPPORTED);
}

tazza_status tazza_cache_clear() {
  std::string path = DiskCache::getPath();
  if (!llvm::sys::fs::is_directory(path))
    return TAZZA_OK;
  auto clear = [](DiskCache cache) { return cache.clear(); };
  return report(with(DiskCache::open(path), clear), TAZZA_ERROR_UNSUPPORTED);
}

//===----------------------------------------------------------------------===//
// Builders
//===----------------------------------------------------------------------===//

tazza_builder *tazza_builder_create(const char *function_name) {
  tazza::jit::ForkDelay delay;
  return new tazza_builder{mlir::tazza::ProgramBuilder(function_name)};
}

void tazza_builder_destroy(tazza_builder *builder) { delete builder; }

void tazza_builder_locate(tazza_builder *builder, const char *file,
                          int32_t line, int32_t column) {
  tazza::jit::ForkDelay delay;
  builder->builder.locate(file, line, column);
}

tazza_status tazza_builder_add_argument(tazza_builder *builder,
                                        const tazza_type *type,
                                        tazza_value *value) {
  return run(
      [&] { return builder->builder.addArgument(*type).moveInto(*value); });
}

tazza_status tazza_builder_add_constant(tazza_builder *builder,
                                        const tazza_type *type,
                                        const void *data, tazza_value *value) {
  return run([&] {
    return builder->builder.addConstant(*type, data).moveInto(*value);
  });
}

tazza_status tazza_builder_lend_constant(tazza_builder *builder,
                                         const tazza_type *type,
                                         const void *data,
                                         void (*release)(void *owner),
                                         void *owner, tazza_value *value) {
  std::shared_ptr<const void> lent(data, [release, owner](const void *) {
    if (release)
      release(owner);
  });
  return run([&] {
    return builder->builder.lendConstant(*type, lent).moveInto(*value);
  });
}

tazza_status tazza_builder_add_op(tazza_builder *builder, const char *name,
                                  const tazza_value *operands,
                                  int32_t num_operands, const char *attributes,
                                  tazza_value *first_result,
                                  int32_t *num_results) {
  return tazza_builder_add_region_op(
      builder, name, operands, num_operands, attributes, /*regions=*/nullptr,
      /*num_regions=*/0, first_result, num_results);
}

tazza_status tazza_builder_add_region_op(
    tazza_builder *builder, const char *name, const tazza_value *operands,
    int32_t num_operands, const char *attributes, const tazza_region *regions,
    int32_t num_regions, tazza_value *first_result, int32_t *num_results) {
  if (tazza_status status = checkList(regions, num_regions))
    return status;
  return runOnList(operands, num_operands, [&](ArrayRef<int32_t> list) {
    auto results = std::tie(*first_result, *num_results);
    return builder->builder
        .addOp(name, list, attributes, ArrayRef(regions, num_regions))
        .moveInto(results);
  });
}

tazza_status
tazza_builder_add_call(tazza_builder *builder, const char *text, size_t length,
                       const char *name, const char *function,
                       const tazza_value *operands, int32_t num_operands,
                       tazza_value *first_result, int32_t *num_results) {
  return runOnList(operands, num_operands, [&](ArrayRef<int32_t> list) {
    auto results = std::tie(*first_result, *num_results);
    return builder->builder.addCall({{text, length}, name, function}, list)
        .moveInto(results);
  });
}

tazza_status tazza_builder_open_region(tazza_builder *builder,
                                       const tazza_type *const *types,
                                       int32_t num_types, tazza_region *region,
                                       tazza_value *first_argument) {
  if (tazza_status status = checkList(types, num_types))
    return status;
  return run([&] {
    auto opened = std::tie(*region, *first_argument);
    return builder->builder.openRegion(ArrayRef(types, num_types))
        .moveInto(opened);
  });
}

tazza_status tazza_builder_close_region(tazza_builder *builder,
                                        const tazza_value *yielded,
                                        int32_t num_yielded) {
  return runOnList(yielded, num_yielded, [&](ArrayRef<int32_t> list) {
    return builder->builder.closeRegion(list);
  });
}

tazza_status tazza_builder_drop_region(tazza_builder *builder,
                                       tazza_region region) {
  return run([&] { return builder->builder.dropRegion(region); });
}

tazza_status tazza_builder_get_type(const tazza_builder *builder,
                                    tazza_value value, tazza_tensor *type) {
  return report(with(
      builder->builder.getTensorType(value), [&](mlir::RankedTensorType found) {
        type->dtype = *mlir::tazza::getABIDType(found.getElementType());
        type->rank = found.getRank();
        for (auto [axis, size] : llvm::enumerate(found.getShape()))
          type->sizes[axis] = found.isDynamicDim(axis) ? TAZZA_DYNAMIC : size;
      }));
}

tazza_status tazza_builder_finish(tazza_builder *builder,
                                  const tazza_value *results,
                                  int32_t num_results,
                                  tazza_program **program) {
  return runOnList(results, num_results, [&](ArrayRef<int32_t> list) {
    return wrap(builder->builder.finish(list), program);
  });
}

int tazza_opt_main(int argc, char **argv) {
  tazza::jit::destroyLaterStaticsAtExit();
  return mlir::tazza::runOptMain(argc, argv);
}
