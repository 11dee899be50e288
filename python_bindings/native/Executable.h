//===- Executable.h - Loaded machine code -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_EXECUTABLE_H
#define TAZZA_PYTHON_EXECUTABLE_H

#include "tazza/compiler.h"

#include <memory>
#include <span>

namespace tazza::python {

/// Copies share the code, which stays loaded until the last is gone.
class Executable {
public:
  explicit Executable(tazza_executable *executable)
      : executable(executable, tazza_executable_destroy) {}

  tazza_executable *get() const { return executable.get(); }

  std::span<const tazza_function> getFunctions() const {
    const tazza_module *compiled = tazza_executable_module(executable.get());
    return {compiled->functions, static_cast<size_t>(compiled->num_functions)};
  }

  bool isForGpu() const {
    return !getFunctions().empty() && getFunctions().front().device_code;
  }

  bool wasCached() const {
    return tazza_executable_was_cached(executable.get());
  }

private:
  std::shared_ptr<tazza_executable> executable;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_EXECUTABLE_H
