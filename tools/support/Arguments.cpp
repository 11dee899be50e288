//===- Arguments.cpp - Reading a command line -----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "support/Arguments.h"

#include "support/Error.h"

std::optional<std::string>
tazza::tools::matchValued(std::string_view name, std::string_view word,
                          std::span<char *const> &rest) {
  size_t equals = word.find('=');
  if (word.substr(0, equals) != name)
    return std::nullopt;

  std::string value;
  if (equals != std::string_view::npos) {
    value = word.substr(equals + 1);
  } else if (!rest.empty() && !std::string_view(rest[0]).starts_with("--")) {
    value = rest[0];
    rest = rest.subspan(1);
  }
  if (value.empty())
    throw Error(name, " needs a value");
  return value;
}
