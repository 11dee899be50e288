//===- Embedded.h - The files that exported libraries take in ---*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_EMBEDDED_H
#define TAZZA_EXPORT_EMBEDDED_H

#include <string_view>

namespace tazza::embedded {

std::string_view getTypesHeader();

/// The runtime as one object. Empty if this build could not compile it.
std::string_view getX86Runtime();
std::string_view getCudaRuntime();
std::string_view getArmRuntime();

} // namespace tazza::embedded

#endif // TAZZA_EXPORT_EMBEDDED_H
