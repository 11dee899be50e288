//===- NpyFuzzer.cpp - Any bytes are an array or an error -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "npy/Npy.h"
#include "support/Error.h"

#include <cassert>
#include <memory>

using namespace tazza::tools;

using File = std::unique_ptr<std::FILE, decltype(&std::fclose)>;

static npy::Array writeAndRead(npy::Array &array) {
  static const File scratch(std::tmpfile(), std::fclose);
  std::fseek(scratch.get(), 0, SEEK_SET);
  npy::write(scratch.get(), "copy", array.asTensor());
  std::fseek(scratch.get(), 0, SEEK_SET);
  return npy::read(scratch.get(), "copy");
}

/// Mutations would seldom keep a header and its length in step. So an input
/// that starts with a brace is given the preamble for its first line.
static std::string frame(std::string_view input) {
  size_t length = input.find('\n');
  if (!input.starts_with('{') || length >= 255)
    return std::string(input);
  std::string file("\x93NUMPY\x01\0\0\0", 10);
  file[8] = static_cast<char>(length + 1);
  return file.append(input);
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string bytes = frame({reinterpret_cast<const char *>(data), size});
  File input(fmemopen(bytes.data(), bytes.size(), "rb"), std::fclose);
  npy::Array array;
  try {
    array = npy::read(input.get(), "input");
  } catch (const Error &) {
    return 0;
  }
  npy::Array copy = writeAndRead(array);
  assert(copy.dtype == array.dtype && copy.shape == array.shape &&
         copy.data == array.data);
  return 0;
}
