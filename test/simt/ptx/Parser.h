//===- Parser.h - From PTX to kernels ---------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_SIMT_PTX_PARSER_H
#define TAZZA_TEST_SIMT_PTX_PARSER_H

#include "simt/Kernel.h"

#include <string_view>

namespace tazza::simt {

/// What a module is loaded into.
class Loader {
public:
  virtual ~Loader() = default;

  /// Fails unless it accepts this .version and .target, as in 78 and 90.
  virtual void checkTarget(int version, int capability) = 0;

  /// Returns the address of a new .global or .const variable.
  virtual uint64_t addGlobal(const std::vector<std::byte> &contents) = 0;
};

/// Throws a Failure that names the line, for whatever it cannot run.
std::vector<Kernel> parseModule(std::string_view text, Loader &loader);

} // namespace tazza::simt

#endif // TAZZA_TEST_SIMT_PTX_PARSER_H
