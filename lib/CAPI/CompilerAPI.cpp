//===- CompilerAPI.cpp - The C interface of the compiler ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/compiler.h"

#include "CAPI/Calls.h"
#include "CAPI/StaticObjects.h"
#include "Driver/Join.h"
#include "Driver/OptMain.h"
#include "Export/Export.h"
#include "JIT/Compilation.h"
#include "JIT/DiskCache.h"
#include "JIT/Executable.h"
#include "JIT/SharedLibrary.h"
#include "Support/Error.h"
#include "Support/Progress.h"
#include "core/Error.h"
#include "export/Embedded.h"
#include "tazza/cuda.h"
#include "llvm/Support/FileSystem.h"

using namespace tazza::capi;
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using mlir::tazza::CompileOptions;
using mlir::tazza::makeError;
using mlir::tazza::Program;
using tazza::jit::DiskCache;
using tazza::jit::Executable;
using tazza::jit::Profile;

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

static mlir::tazza::ExportKit getExportKit() {
  using namespace tazza::embedded;
  return {getTypesHeader(), getX86Runtime(), getCudaRuntime(), getArmRuntime()};
}

static thread_local const tazza_progress *ownListener = nullptr;

const tazza_progress *tazza_set_progress(const tazza_progress *progress) {
  return std::exchange(ownListener, progress);
}

/// As `run`, for work that may compile kernels.
static tazza_status runWithProgress(llvm::function_ref<Error()> work) {
  mlir::tazza::Progress progress;
  if (ownListener) {
    progress.report = ownListener->report;
    progress.user = ownListener->user;
  }
  return run([&] {
    mlir::tazza::ProgressScope scope(&progress);
    return work();
  });
}

static tazza_status
runWithOptions(const tazza_options *options,
               llvm::function_ref<Error(const CompileOptions &)> work) {
  using mlir::tazza::Target;
  return runWithProgress([&] {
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

tazza_status tazza_program_name_result(tazza_program *program,
                                       const char *function, int32_t result,
                                       const char *name,
                                       const char *const *size_names) {
  return run([&] {
    return program->program->nameResult(function, result, name, size_names);
  });
}

tazza_status tazza_program_join(tazza_program *const *parts, int32_t num_parts,
                                tazza_program **program) {
  if (tazza_status status = checkList(parts, num_parts))
    return status;
  llvm::SmallVector<const Program *> programs;
  for (const tazza_program *part : ArrayRef(parts, num_parts))
    programs.push_back(part->program.get());
  return run([&] { return wrap(joinPrograms(programs), program); });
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
  return runWithProgress([&] {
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

int tazza_opt_main(int argc, char **argv) {
  tazza::jit::destroyLaterStaticsAtExit();
  return mlir::tazza::runOptMain(argc, argv);
}
