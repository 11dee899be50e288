//===- Export.cpp - Makes a C library of a program ------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A library holds the JIT's object for each target, the entry points, and the
// runtime. Every library has the same runtime object, so a program that links
// several takes only the first, and has one pool of threads.

#include "Export/Export.h"

#include "Driver/Backend.h"
#include "Driver/Error.h"
#include "Export/EntryPoints.h"
#include "Export/Header.h"
#include "Export/Staging.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
struct Object {
  std::string name;
  std::string bytes;
};
using Objects = SmallVector<Object, 6>;
using Targets = SmallVector<Target, 0>;
} // namespace

/// Its place among the levels of x86-64. Other targets take the first.
static size_t getLevel(const Target &target) {
  return target.isArm() ? 0 : llvm::find(kLevels, target.cpu) - kLevels;
}

/// A library checks the CPU by level, so "native" is the highest that it has.
static llvm::Expected<Target> lookUpForExport(StringRef name) {
  llvm::Expected<Target> target = Target::lookUp(name);
  if (!target || getLevel(*target) < std::size(kLevels))
    return target;
  for (StringRef level : llvm::reverse(llvm::drop_begin(kLevels)))
    if (Target found = cantFail(Target::lookUp(level)); found.runsHere)
      return found;
  return Target::lookUp(kLevels[0]);
}

static llvm::Expected<Targets> findTargets(ArrayRef<StringRef> names) {
  static constexpr StringRef kDefault[] = {kLevels[0], kLevels[2], kLevels[3]};
  Targets targets;
  for (StringRef name : names.empty() ? ArrayRef(kDefault) : names) {
    llvm::Expected<Target> target = lookUpForExport(name);
    if (!target)
      return target.takeError();
    if (llvm::any_of(targets, [&](const Target &other) {
          return other.getName() == target->getName();
        }))
      continue;
    const Target &first = targets.empty() ? *target : targets.front();
    if (first.triple != target->triple || first.chip != target->chip)
      return makeError(TAZZA_ERROR_VALUE,
                       "one library cannot hold both " + first.getName() +
                           " and " + target->getName() +
                           ": only levels of x86-64 go together");
    targets.push_back(*target);
  }
  return targets;
}

static llvm::Expected<Objects>
compileObjects(Program &program, const Interface &interface,
               ArrayRef<Target> targets, bool isShared, const ExportKit &kit) {
  const Target &first = targets.front();
  bool isForGPU = !first.chip.empty();
  StringRef runtime = isForGPU        ? kit.cudaRuntime
                      : first.isArm() ? kit.armRuntime
                                      : kit.x86Runtime;
  if (runtime.empty())
    return makeError(TAZZA_ERROR_UNSUPPORTED,
                     "this build of Tazza cannot export for " +
                         first.getName() +
                         ": it needs Clang and that target's C and C++ headers "
                         "(on Debian, libstdc++-12-dev-arm64-cross)");

  Objects objects;
  SmallVector<std::string, TAZZA_NUM_LEVELS> modules(TAZZA_NUM_LEVELS);
  for (const Target &target : targets) {
    std::string &symbol = modules[getLevel(target)];
    symbol = interface.prefix + ".module." + std::to_string(getLevel(target));
    auto object = program.compile({target}, symbol);
    if (!object)
      return object.takeError();
    objects.push_back({"kernels" + std::to_string(getLevel(target)) + ".o",
                       (*object)->getBuffer().str()});
  }

  // The entry points run on any CPU, if only to refuse it.
  OwningOpRef<ModuleOp> entryPoints = defineEntryPoints(
      program.getModule().getContext(), interface, modules,
      isForGPU ? "tazza_export1_cuda_" : "tazza_export1_", isShared);
  llvm::Expected<std::string> object =
      runBackend(*entryPoints,
                 first.isArm() ? first : cantFail(Target::lookUp(kLevels[0])),
                 BackendOutput::Object);
  if (!object)
    return object.takeError();
  objects.push_back({"entry.o", *object});
  objects.push_back({"runtime.o", runtime.str()});
  return objects;
}

static llvm::Error writeArchive(const Staging &staging, StringRef name,
                                const Objects &objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const Object &object : objects)
    members.emplace_back(llvm::MemoryBufferRef(object.bytes, object.name));
  auto archive = llvm::writeArchiveToBuffer(
      members, llvm::SymtabWritingMode::NormalSymtab,
      llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false,
      [](llvm::Error warning) { consumeError(std::move(warning)); });
  if (!archive)
    return archive.takeError();
  return staging.write(name, (*archive)->getBuffer());
}

/// The command that links for `target`: CC, or the first that is installed.
static llvm::Expected<SmallVector<std::string>>
findLinker(const Target &target) {
  SmallVector<StringRef> candidates{"cc", "gcc", "clang"};
  if (target.isArm())
    candidates = {"aarch64-linux-gnu-gcc"};
  if (StringRef chosen = std::getenv("CC"); !chosen.trim().empty())
    candidates = {chosen};
  for (StringRef candidate : candidates) {
    SmallVector<StringRef> words;
    llvm::SplitString(candidate, words);
    llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(words[0]);
    if (!path)
      continue;
    words[0] = *path;
    return llvm::to_vector_of<std::string>(words);
  }
  return makeError(
      TAZZA_ERROR_UNSUPPORTED,
      "a shared library needs the system's linker, but there is no " +
          llvm::join(candidates, ", ") +
          " on PATH: install a C compiler, name one in CC, or make "
          "a static library, which needs none");
}

static llvm::Error link(const Staging &staging, StringRef name,
                        const Objects &objects,
                        SmallVector<std::string> command) {
  // Workers live as long as the process, so their code must stay mapped.
  command.append({"-shared", "-pthread", "-Wl,-z,nodelete,--gc-sections",
                  "-Xlinker", ("-soname=" + name).str(), "-o",
                  staging.getPath(name)});
  for (const Object &object : objects) {
    if (llvm::Error error = staging.write(object.name, object.bytes))
      return error;
    command.push_back(staging.getPath(object.name));
  }
  std::string log = staging.getPath("link.log"), cause;
  if (llvm::sys::ExecuteAndWait(
          command[0], llvm::to_vector_of<StringRef>(command),
          /*Env=*/std::nullopt, {"", log, log},
          /*SecondsToWait=*/0, /*MemoryLimit=*/0, &cause) == 0)
    return llvm::Error::success();
  if (auto output = llvm::MemoryBuffer::getFile(log))
    cause += (*output)->getBuffer().trim();
  return makeError(TAZZA_ERROR_UNSUPPORTED,
                   "the linker, " + command[0] + ", failed: " + cause);
}

llvm::Error tazza::exportLibrary(Program &program, StringRef path,
                                 const ExportOptions &options,
                                 const ExportKit &kit) {
  StringRef folder = llvm::sys::path::parent_path(path);
  StringRef name = llvm::sys::path::filename(path);
  if (name.empty() || name == "." || name == ".." || name == "/")
    return makeError(TAZZA_ERROR_VALUE,
                     "'" + path + "' names no library: give DIR/NAME");
  Targets targets;
  if (llvm::Error error = findTargets(options.targets).moveInto(targets))
    return error;
  SmallVector<std::string> linker;
  if (options.shared)
    if (llvm::Error error = findLinker(targets.front()).moveInto(linker))
      return error;

  // Derivatives are defined by now, and only public functions are left.
  auto prepared = program.lower(Program::Stage::Primitives, {});
  if (!prepared)
    return prepared.takeError();
  Interface interface(**prepared, name);
  if (interface.functions.empty())
    return makeError(TAZZA_ERROR_VALUE,
                     "there is no public function to export");
  llvm::Expected<Objects> objects =
      compileObjects(program, interface, targets, options.shared, kit);
  if (!objects)
    return objects.takeError();

  std::string header = (name + ".h").str();
  std::string library = ("lib" + name + (options.shared ? ".so" : ".a")).str();
  Staging staging(folder.empty() ? "." : folder);
  if (llvm::Error error = staging.open())
    return error;
  if (llvm::Error error =
          staging.write(header, printHeader(interface, targets, kit.types)))
    return error;
  if (llvm::Error error = options.shared
                              ? link(staging, library, *objects, linker)
                              : writeArchive(staging, library, *objects))
    return error;
  return staging.publish({library, header});
}
