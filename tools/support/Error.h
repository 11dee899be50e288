//===- Error.h - How the tools report failure -------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TOOLS_SUPPORT_ERROR_H
#define TAZZA_TOOLS_SUPPORT_ERROR_H

#include <cstdint>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tazza::tools {

/// A failure to show to the user. Its message is its pieces, streamed together.
class Error : public std::runtime_error {
public:
  template <typename... Pieces>
  explicit Error(const Pieces &...pieces)
      : std::runtime_error((std::ostringstream() << ... << pieces).str()) {}
};

/// A message from the compiler, which starts with its own file:line:col.
struct Diagnostic : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Spells a shape as Python does: "()", "(3,)" or "(2, 3)".
inline std::string formatShape(std::span<const int64_t> shape) {
  std::string text = "(";
  for (size_t axis = 0; axis < shape.size(); ++axis)
    text.append(axis == 0 ? "" : ", ").append(std::to_string(shape[axis]));
  return text + (shape.size() == 1 ? ",)" : ")");
}

/// Spells "1 result" or "2 results".
inline std::string formatCount(size_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(
      count == 1 ? "" : "s");
}

} // namespace tazza::tools

#endif // TAZZA_TOOLS_SUPPORT_ERROR_H
