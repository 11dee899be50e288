//===- FileKinds.cpp - Names a file that was given by mistake -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Files/FileKinds.h"

using namespace std::string_view_literals;

static constexpr auto kUtf16 = "UTF-16 text; save it as UTF-8"sv;
static constexpr auto kUtf32 = "UTF-32 text; save it as UTF-8"sv;
static constexpr auto kZip =
    "a zip archive, such as a .npz file; unzip it, and give one of its files"sv;

namespace {
struct Kind {
  std::string_view magic;
  std::string_view description;
};
} // namespace

static constexpr Kind kKinds[] = {
    {"\xFF\xFE\0\0"sv, kUtf32},
    {"\0\0\xFE\xFF"sv, kUtf32},
    {"\xFF\xFE", kUtf16},
    {"\xFE\xFF", kUtf16},
    {"PK\3\4", kZip},
    {"PK\5\6", kZip},
    {"\x1F\x8B", "compressed with gzip; unpack it"},
    {"\x93NUMPY", "a .npy array"},
    {"\177ELF", "native code, which loads only under a name that ends in .so"},
    {"!<arch>\n", "a static library, which only a linker can use"},
    {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
};

/// Without a byte order mark, ASCII in UTF-16 shows by every other byte being
/// 0.
static bool isUnmarkedUtf16(std::string_view bytes) {
  constexpr size_t kSampleBytes = 6;
  if (bytes.size() < kSampleBytes)
    return false;
  for (size_t i = 1; i < kSampleBytes; ++i)
    if ((bytes[i] == '\0') == (bytes[i - 1] == '\0'))
      return false;
  return true;
}

std::string_view mlir::tazza::files::describeKind(std::string_view bytes) {
  for (const Kind &kind : kKinds)
    if (bytes.starts_with(kind.magic))
      return kind.description;
  return isUnmarkedUtf16(bytes) ? kUtf16 : "";
}
