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

namespace tazza::tools {

npy::Array readArray(const std::string &path);

/// Writes each tensor to its path. After a failure, every regular file is as it
/// was; what went to a pipe or a device cannot be taken back.
void writeArrays(std::span<const std::string> paths,
                 std::span<const tazza_tensor> tensors);

} // namespace tazza::tools

#endif // TAZZA_TOOLS_TAZZA_RUN_FILES_H
