//===- Linker.cpp - Has the system link a shared library ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Export/Linker.h"

#include "Files/OutputFile.h"
#include "Support/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::tazza;

llvm::Error mlir::tazza::checkWritten(const Twine &path,
                                      std::error_code error) {
  if (!error)
    return llvm::Error::success();
  return makeError(TAZZA_ERROR_VALUE,
                   path + ": cannot write: " + error.message());
}

llvm::Expected<Linker> Linker::find(const Target &target) {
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
    return Linker(llvm::to_vector_of<std::string>(words));
  }
  return makeError(
      TAZZA_ERROR_UNSUPPORTED,
      "a shared library needs the system's linker, but there is no " +
          llvm::join(candidates, ", ") +
          " on PATH: install a C compiler, name one in CC, or make "
          "a static library, which needs none");
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
Linker::link(StringRef name, ArrayRef<Object> objects, StringRef parent) const {
  // An absolute path cannot pass for an option.
  SmallString<128> pattern({parent, "/.tazza-XXXXXX"});
  if (std::error_code error = llvm::sys::fs::make_absolute(pattern))
    return checkWritten(parent, error);
  std::string folder(pattern);
  if (!mkdtemp(folder.data()))
    return checkWritten(parent, llvm::errnoAsErrorCode());
  llvm::scope_exit cleanUp(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });

  std::string library = (folder + "/" + name).str();
  SmallVector<std::string> words = command;
  // Workers live as long as the process, so their code must stay mapped.
  words.append({"-shared", "-pthread", "-Wl,-z,nodelete,--gc-sections",
                "-Xlinker", ("-soname=" + name).str(), "-o", library});
  for (const Object &object : objects) {
    words.push_back(folder + "/" + object.name);
    if (std::error_code error = files::writeFile(words.back(), object.bytes))
      return checkWritten(parent + "/" + object.name, error);
  }

  std::string log = folder + "/link.log", cause;
  if (llvm::sys::ExecuteAndWait(words[0], llvm::to_vector_of<StringRef>(words),
                                /*Env=*/std::nullopt, {"", log, log},
                                /*SecondsToWait=*/0, /*MemoryLimit=*/0,
                                &cause) == 0) {
    if (auto linked = llvm::MemoryBuffer::getFile(library))
      return std::move(*linked);
    cause = "it wrote no library";
  }
  if (auto output = llvm::MemoryBuffer::getFile(log))
    cause += (*output)->getBuffer().trim();
  return makeError(TAZZA_ERROR_UNSUPPORTED,
                   "the linker, " + words[0] + ", failed: " + cause);
}
