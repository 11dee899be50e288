//===- Executable.cpp - An object loaded into this process ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "JIT/Executable.h"

#include "JIT/Profile.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/Core.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

#include <mutex>

using namespace llvm;
using namespace tazza::jit;

namespace {
/// Just ORC's linker: objects arrive compiled, and have no initializers.
struct Linker {
  explicit Linker(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), layer(session) {
    session.setErrorReporter(
        [this](Error error) { cause = toString(std::move(error)); });
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  uint64_t numLoaded = 0;
  /// Why linking last failed. A failed lookup says only that it did.
  std::string cause;
};
} // namespace

/// Guards the linker. Callers delay forks, so a child never finds it busy.
static std::mutex linkerMutex;

/// The linker is never destroyed, since other threads may run code at exit.
static Expected<Linker &> getLinker() {
  static Linker *linker = nullptr;
  if (linker)
    return *linker;
  auto process = orc::SelfExecutorProcessControl::Create(
      /*SSP=*/nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process)
    return process.takeError();
  linker = new Linker(std::move(*process));
  return *linker;
}

Expected<std::unique_ptr<Executable>>
Executable::load(ArrayRef<std::string> objects,
                 const mlir::tazza::ConstantStore &store) {
  auto constants = store.bind(objects.front());
  if (!constants)
    return constants.takeError();

  // Declared ahead of the lock, because its destructor takes it.
  std::unique_ptr<Executable> executable;
  std::lock_guard lock(linkerMutex);
  Expected<Linker &> linker = getLinker();
  if (!linker)
    return linker.takeError();

  orc::JITDylib &library =
      linker->session.createBareJITDylib(std::to_string(linker->numLoaded++));
  executable.reset(new Executable(library));
  executable->constants = std::move(*constants);
  orc::SymbolMap addresses;
  auto provide = [&](StringRef symbol, const void *address) {
    addresses[linker->session.intern(symbol)] = {
        orc::ExecutorAddr::fromPtr(address), JITSymbolFlags::Exported};
  };
  for (const auto &[symbol, data] : executable->constants)
    provide(symbol, data->getData().data());
  for (const auto &[symbol, hook] : Profile::getHooks())
    provide(symbol, hook);
  if (Error error = library.define(orc::absoluteSymbols(std::move(addresses))))
    return error;
  for (const std::string &object : objects)
    if (Error error =
            linker->layer.add(library, MemoryBuffer::getMemBufferCopy(object)))
      return error;
  auto symbol = linker->session.lookup({&library}, TAZZA_MODULE_SYMBOL);
  if (!symbol)
    return joinErrors(symbol.takeError(), createStringError(linker->cause));
  executable->module = symbol->getAddress().toPtr<const tazza_module *>();
  return executable;
}

Executable::~Executable() {
  std::lock_guard lock(linkerMutex);
  orc::ExecutionSession &session = library.getExecutionSession();
  consumeError(session.removeJITDylib(library));
  session.getSymbolStringPool()->clearDeadEntries();
}
