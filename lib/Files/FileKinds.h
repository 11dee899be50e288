//===- FileKinds.h - Names a file that was given by mistake -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FILES_FILEKINDS_H
#define TAZZA_FILES_FILEKINDS_H

#include <string_view>

namespace mlir::tazza::files {

/// Says what a file that starts with `bytes` is, and what to do about it, in
/// words that follow "the file is". Empty if it is of no kind that is known.
std::string_view describeKind(std::string_view bytes);

} // namespace mlir::tazza::files

#endif // TAZZA_FILES_FILEKINDS_H
