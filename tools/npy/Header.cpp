//===- Header.cpp - The dictionary that heads a .npy file -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "npy/Header.h"

#include "support/Error.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>

using namespace tazza::tools;
using namespace tazza::tools::npy;

static_assert(std::endian::native == std::endian::little);

/// NumPy's kind and size in bytes, indexed by tazza_dtype. NumPy has no
/// bfloat16, and saves that of ml_dtypes as two opaque bytes.
static constexpr std::array<std::string_view, TAZZA_FLOAT64 + 1> kTypeCodes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2",
    "u4", "u8", "f2", "V2", "f4", "f8"};

size_t npy::getElementSize(tazza_dtype dtype) {
  return kTypeCodes.at(dtype).back() - '0';
}

std::string npy::formatHeader(tazza_dtype dtype,
                              std::span<const int64_t> shape) {
  return std::string("{'descr': '")
      .append(getElementSize(dtype) == 1 ? "|" : "<")
      .append(kTypeCodes.at(dtype))
      .append("', 'fortran_order': False, 'shape': ")
      .append(formatShape(shape))
      .append(", }");
}

/// Quotes a piece of a file that may hold anything, briefly and printably.
static std::string quote(std::string_view text) {
  constexpr size_t kMaxLength = 24;
  std::string quoted = "'";
  for (char c : text.substr(0, kMaxLength))
    quoted += c >= ' ' && c <= '~' ? c : '?';
  return quoted + (text.size() > kMaxLength ? "...'" : "'");
}

namespace {
/// Parses the few Python literals that a header may hold.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text)
      : rest(text.substr(0, text.find_last_not_of(kSpaces) + 1)) {}

  Header parse() {
    std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
    parseList("{", "}", [&] {
      std::string_view key = parseString();
      if (missing.erase(key) == 0)
        throw Error("the header has an unknown or repeated key ", quote(key));
      expect(":");
      if (key == "descr")
        parseDescr();
      else if (key == "fortran_order")
        header.isFortranOrder = parseBool();
      else
        parseList("(", ")", [&] { header.shape.push_back(parseSize()); });
    });
    if (!rest.empty())
      failExpecting("its end");
    if (!missing.empty())
      throw Error("the header lacks the key ", quote(*missing.begin()));
    if (header.shape.size() > TAZZA_MAX_RANK)
      throw Error("the array has rank ", header.shape.size(),
                  ", but the limit is ", TAZZA_MAX_RANK);
    return header;
  }

private:
  static constexpr std::string_view kSpaces = " \t\r\n";

  [[noreturn]] void failExpecting(std::string_view expected) const {
    throw Error("the header is damaged: expected ", expected, ", found ",
                rest.empty() ? "its end" : quote(rest));
  }

  void skipSpaces() {
    rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
  }

  bool accept(std::string_view token) {
    skipSpaces();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token))
      failExpecting(quote(token));
  }

  template <typename ParseElement>
  void parseList(std::string_view open, std::string_view close,
                 ParseElement parseElement) {
    expect(open);
    while (!accept(close)) {
      parseElement();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view parseString() {
    skipSpaces();
    bool isQuoted = rest.starts_with('\'') || rest.starts_with('"');
    size_t end = isQuoted ? rest.find(rest.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos)
      failExpecting("a string");
    std::string_view string = rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    return string;
  }

  bool parseBool() {
    if (accept("True"))
      return true;
    if (!accept("False"))
      failExpecting("True or False");
    return false;
  }

  int64_t parseSize() {
    skipSpaces();
    int64_t size = 0;
    auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (error != std::errc() || size < 0)
      failExpecting("a size from 0 to 2^63 - 1");
    rest.remove_prefix(end - rest.data());
    // Python 2 marked its long integers.
    accept("L");
    return size;
  }

  void parseDescr() {
    if (accept("["))
      throw Error("the array has a structured dtype, which is not supported");
    std::string_view descr = parseString();
    bool hasByteOrder = descr.find_first_of("<>|=") == 0;
    const auto *code =
        std::ranges::find(kTypeCodes, descr.substr(hasByteOrder ? 1 : 0));
    if (code == kTypeCodes.end())
      throw Error("the array has dtype ", quote(descr),
                  ", but only booleans, integers and floats of up to 64 bits "
                  "are supported");
    header.dtype = code - kTypeCodes.begin();
    header.isByteSwapped = descr.starts_with('>');
  }

  std::string_view rest;
  Header header;
};
} // namespace

Header npy::parseHeader(std::string_view text) {
  return HeaderParser(text).parse();
}
