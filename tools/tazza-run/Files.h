//===- Files.h - Input files, and all-or-nothing output ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Everything here takes the path "-" for a standard stream, and throws an Error
// that names the file.

#ifndef TAZZA_TOOLS_TAZZA_RUN_FILES_H
#define TAZZA_TOOLS_TAZZA_RUN_FILES_H

#include "npy/Npy.h"
#include "support/Input.h"

#include <span>
#include <string>
#include <variant>

namespace tazza::tools {

npy::Array readArray(const std::string &path);

struct Output {
  std::string path;
  /// An array, or text.
  std::variant<tazza_tensor, std::string> content;
};

/// After a failure, every regular file is as it was; what went to a pipe or a
/// device cannot be taken back.
void writeOutputs(std::span<const Output> outputs);

} // namespace tazza::tools

#endif // TAZZA_TOOLS_TAZZA_RUN_FILES_H
