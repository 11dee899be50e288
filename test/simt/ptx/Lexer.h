//===- Lexer.h - The tokens of PTX ------------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_SIMT_PTX_LEXER_H
#define TAZZA_TEST_SIMT_PTX_LEXER_H

#include <cstdint>
#include <string_view>

namespace tazza::simt {

/// A token is one punctuation mark, a string, or a word. Words include their
/// dots, so a whole mnemonic is one.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return token; }
  bool isAtNumber() const;
  /// The line of the token that was taken last.
  int getLine() const { return takenLine; }

  /// Fails at the end of the text.
  std::string_view take();
  bool takeIf(std::string_view wanted);
  void expect(std::string_view wanted);
  /// An integer, perhaps negative, or the bits of a hexadecimal float.
  uint64_t takeNumber();

private:
  void skip(size_t count);
  void advance();

  std::string_view token, rest;
  int line = 1, takenLine = 1;
};

} // namespace tazza::simt

#endif // TAZZA_TEST_SIMT_PTX_LEXER_H
