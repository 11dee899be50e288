//===- SharedLibrary.cpp - Loads an exported library ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/SharedLibrary.h"

#include "Support/Error.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <atomic>
#include <dlfcn.h>

using mlir::tazza::makeError;

/// Loading runs a library's code, and faults on one that is cut short. So the
/// file is first read as data.
static llvm::Error checkIsExported(llvm::StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return makeError(TAZZA_ERROR_VALUE,
                     path + ": cannot open: " + file.getError().message());
  auto object = llvm::expectedToOptional(
      llvm::object::ObjectFile::createELFObjectFile(**file));
  if (object)
    for (llvm::object::ELFSymbolRef symbol :
         llvm::cast<llvm::object::ELFObjectFileBase>(**object)
             .getDynamicSymbolIterators())
      if (llvm::expectedToOptional(symbol.getName()) == TAZZA_LIBRARY_SYMBOL)
        return llvm::Error::success();
  return makeError(TAZZA_ERROR_VALUE,
                   path + ": is not a shared library that Tazza exported");
}

/// The loader answers a name that it knows with the library that it has, even
/// if the file has been replaced. So each load spells the path differently.
static std::string spellAnew(llvm::StringRef absolute) {
  static std::atomic<uint64_t> numLoads = 0;
  std::string path;
  for (uint64_t bits = ++numLoads; bits != 0; bits /= 2)
    path += bits % 2 ? "/." : "//.";
  return path + absolute.str();
}

llvm::Expected<const tazza_module *>
tazza::jit::openSharedLibrary(llvm::StringRef path) {
  if (llvm::Error error = checkIsExported(path))
    return error;
  llvm::SmallString<128> absolute(path);
  if (std::error_code error = llvm::sys::fs::make_absolute(absolute))
    return makeError(TAZZA_ERROR_VALUE, path + ": " + error.message());
  void *library = dlopen(spellAnew(absolute).c_str(), RTLD_NOW | RTLD_LOCAL);
  void *select = library ? dlsym(library, TAZZA_LIBRARY_SYMBOL) : nullptr;
  if (!select)
    return makeError(TAZZA_ERROR_UNSUPPORTED,
                     path + ": cannot load on this machine: " +
                         llvm::StringRef(dlerror()).rsplit(": ").second);

  const tazza_module *module =
      reinterpret_cast<const tazza_module *(*)()>(select)();
  if (!module)
    return makeError(TAZZA_ERROR_UNSUPPORTED,
                     path + ": has no code for this CPU's level of x86-64");
  if (module->abi_version != TAZZA_ABI_VERSION &&
      module->abi_version != TAZZA_ABI_VERSION_WITH_WRITES)
    return makeError(TAZZA_ERROR_UNSUPPORTED,
                     path + ": has ABI version " +
                         llvm::Twine(module->abi_version) +
                         ", and needs a later Tazza");
  return module;
}
