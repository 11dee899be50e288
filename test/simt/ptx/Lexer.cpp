//===- Lexer.cpp - The tokens of PTX --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "simt/ptx/Lexer.h"

#include "simt/Failure.h"

#include <cctype>
#include <charconv>

using namespace tazza::simt;

static bool isWordCharacter(unsigned char c) {
  return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

/// How far it is to the end of `closer`, or failing that, of the text.
static size_t findEnd(std::string_view text, std::string_view closer) {
  size_t position = text.find(closer, 1);
  return position == std::string_view::npos ? text.size()
                                            : position + closer.size();
}

void Lexer::skip(size_t count) {
  for (char c : rest.substr(0, count))
    line += c == '\n';
  rest.remove_prefix(count);
}

void Lexer::advance() {
  while (!rest.empty()) {
    if (std::isspace(static_cast<unsigned char>(rest.front())))
      skip(1);
    else if (rest.starts_with("//"))
      skip(findEnd(rest, "\n"));
    else if (rest.starts_with("/*"))
      skip(findEnd(rest, "*/"));
    else
      break;
  }
  size_t length = rest.starts_with('"') ? findEnd(rest, "\"") : 0;
  while (length < rest.size() && isWordCharacter(rest[length]))
    length += rest.substr(length + 1).starts_with("::") ? 3 : 1;
  token = rest.substr(0, length == 0 ? 1 : length);
  rest.remove_prefix(token.size());
}

bool Lexer::isAtNumber() const {
  return token.find_first_of("-0123456789") == 0;
}

std::string_view Lexer::take() {
  if (token.empty())
    reject("the text ends too soon");
  std::string_view taken = token;
  takenLine = line;
  advance();
  return taken;
}

bool Lexer::takeIf(std::string_view wanted) {
  if (token != wanted)
    return false;
  take();
  return true;
}

void Lexer::expect(std::string_view wanted) {
  if (std::string_view found = take(); found != wanted)
    reject("expected '" + std::string(wanted) + "', found '" +
           std::string(found) + "'");
}

uint64_t Lexer::takeNumber() {
  bool isNegative = takeIf("-");
  std::string_view word = take(), digits = word;
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.find_first_of("xXfFdD") == 1) {
    digits.remove_prefix(2);
    base = 16;
  }
  uint64_t value = 0;
  auto [end, error] =
      std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end())
    reject("cannot read the number '" + std::string(word) + "'");
  return isNegative ? 0 - value : value;
}
