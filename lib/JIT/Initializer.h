//===- Initializer.h - Runs the work on constants alone ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_JIT_INITIALIZER_H
#define TAZZA_JIT_INITIALIZER_H

#include "Driver/Program.h"

namespace tazza::jit {

/// The code of a HoistedProgram's initializer. It is empty if there is none.
struct Initializer {
  /// `target` must run here. If it is null or a GPU, the code is for the
  /// baseline, whose results are the same on every machine.
  static llvm::Expected<Initializer>
  compile(const mlir::tazza::HoistedProgram &program,
          const mlir::tazza::Target *target, mlir::tazza::KernelCache *cache);

  /// Returns a program's constants together with the outcomes.
  llvm::Expected<mlir::tazza::ConstantStore>
  run(mlir::tazza::ConstantStore constants) const;

  mlir::tazza::ObjectList objects;
  llvm::SmallVector<std::string, 0> outcomes;
};

} // namespace tazza::jit

#endif // TAZZA_JIT_INITIALIZER_H
