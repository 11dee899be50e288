//===- Arguments.h - Reading a command line ---------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TOOLS_SUPPORT_ARGUMENTS_H
#define TOOLS_SUPPORT_ARGUMENTS_H

#include <optional>
#include <span>
#include <string>

namespace tazza::tools {

/// Matches "NAME VALUE" or "NAME=VALUE", consuming VALUE from `rest` if it is a
/// word of its own.
std::optional<std::string> matchValued(std::string_view name,
                                       std::string_view word,
                                       std::span<char *const> &rest);

} // namespace tazza::tools

#endif // TOOLS_SUPPORT_ARGUMENTS_H
