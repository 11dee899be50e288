//===- Executable.h - An object loaded into this process --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_EXECUTABLE_H
#define TAZZA_JIT_EXECUTABLE_H

#include "Driver/ConstantStore.h"
#include "tazza/abi.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace llvm::orc {
class JITDylib;
} // namespace llvm::orc

namespace tazza::jit {

/// Owns the memory of linked objects, and shares the constants that they read.
class Executable {
public:
  static llvm::Expected<std::unique_ptr<Executable>>
  load(llvm::ArrayRef<std::string> objects,
       const mlir::tazza::ConstantStore &store);

  Executable(const Executable &) = delete;
  Executable &operator=(const Executable &) = delete;
  ~Executable();

  const tazza_module *getModule() const { return module; }

private:
  explicit Executable(llvm::orc::JITDylib &library) : library(library) {}

  llvm::orc::JITDylib &library;
  std::vector<mlir::tazza::BoundConstant> constants;
  const tazza_module *module = nullptr;
};

} // namespace tazza::jit

#endif // TAZZA_JIT_EXECUTABLE_H
