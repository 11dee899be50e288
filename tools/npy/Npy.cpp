//===- Npy.cpp - Reading and writing NumPy's .npy files -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A file is a magic string, a major and a minor version byte, the header's
// length in little-endian order, the header, and the data.

#include "npy/Npy.h"

#include "Files/FileKinds.h"
#include "npy/Header.h"
#include "support/Error.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

using namespace tazza::tools;
using namespace tazza::tools::npy;

static constexpr std::string_view kMagic = "\x93NUMPY";
/// Far more than the few hundred bytes that any supported array needs.
static constexpr size_t kMaxHeaderBytes = 1 << 20;
/// NumPy pads the header so that the data starts at a multiple of this.
static constexpr size_t kDataAlignment = 64;

/// As in NumPy, the sizes other than 0 must not overflow, even beside a 0.
static size_t countBytes(std::span<const int64_t> shape, size_t elementSize) {
  int64_t bytes = elementSize;
  for (int64_t size : shape)
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes))
      throw Error("the array has shape ", formatShape(shape),
                  ", whose size in bytes overflows int64");
  return std::ranges::count(shape, 0) == 0 ? bytes : 0;
}

tazza_tensor Array::asTensor() {
  tazza_tensor tensor = {};
  tensor.data = data.data();
  tensor.dtype = dtype;
  tensor.rank = shape.size();
  int64_t stride = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.sizes[axis] = shape[axis];
    tensor.strides[axis] = stride;
    stride *= shape[axis];
  }
  return tensor;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

/// Reads up to `limit` bytes. The buffer grows only as they arrive, because a
/// damaged file can promise any number.
static std::vector<char> readUpTo(std::FILE *file, size_t limit) {
  constexpr size_t kFirstChunkBytes = 1 << 20;
  std::vector<char> bytes;
  size_t filled = 0;
  while (filled == bytes.size() && filled < limit) {
    size_t size = std::min(limit, std::max(kFirstChunkBytes, 4 * filled));
    // Left to itself, resize might round up well past the limit.
    bytes.reserve(size);
    bytes.resize(size);
    filled += std::fread(bytes.data() + filled, 1, size - filled, file);
  }
  if (std::ferror(file))
    throw Error("cannot read: ", std::strerror(errno));
  bytes.resize(filled);
  return bytes;
}

static std::vector<char> readExactly(std::FILE *file, size_t count,
                                     std::string_view part) {
  std::vector<char> bytes = readUpTo(file, count);
  if (bytes.size() < count)
    throw Error("the file is truncated: ", part, " needs ",
                formatCount(count, "byte"), ", but has ", bytes.size());
  return bytes;
}

[[noreturn]] static void refuseOtherKind(std::FILE *file, std::string start) {
  constexpr size_t kTellingBytes = 32;
  std::vector<char> more = readUpTo(file, kTellingBytes);
  start.append(more.begin(), more.end());
  std::string_view kind = mlir::tazza::files::describeKind(start);
  if (kind.empty())
    throw Error("not a .npy file: it does not start with '\\x93NUMPY'");
  throw Error("not a .npy file: it is ", kind);
}

static Header readHeader(std::FILE *file) {
  std::vector<char> magic = readUpTo(file, kMagic.size());
  if (magic.empty())
    throw Error("the file is empty");
  if (!std::ranges::equal(magic, kMagic))
    refuseOtherKind(file, {magic.begin(), magic.end()});

  std::vector<char> version = readExactly(file, 2, "the format version");
  int major = static_cast<unsigned char>(version[0]);
  int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    throw Error("the file has format ", major, ".", minor,
                ", but only 1.0, 2.0 and 3.0 are supported");

  std::vector<char> lengthBytes =
      readExactly(file, major == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  if (length > kMaxHeaderBytes)
    throw Error("the header claims ", length, " bytes, but the limit is ",
                kMaxHeaderBytes);

  std::vector<char> text = readExactly(file, length, "the header");
  return parseHeader({text.data(), text.size()});
}

static void swapBytes(std::vector<char> &data, size_t elementSize) {
  for (auto it = data.begin(); it != data.end(); it += elementSize)
    std::reverse(it, it + elementSize);
}

static std::vector<char> toRowMajor(const std::vector<char> &columnMajor,
                                    std::span<const int64_t> shape,
                                    size_t elementSize) {
  std::vector<size_t> strides;
  size_t stride = elementSize;
  for (int64_t size : shape) {
    strides.push_back(stride);
    stride *= size;
  }

  std::vector<char> rowMajor(columnMajor.size());
  std::vector<int64_t> index(shape.size());
  size_t from = 0;
  for (size_t to = 0; to < rowMajor.size(); to += elementSize) {
    std::memcpy(&rowMajor[to], &columnMajor[from], elementSize);
    // Advance the index like an odometer, last axis first.
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return rowMajor;
}

Array npy::read(std::FILE *file, std::string_view name) try {
  Header header = readHeader(file);
  size_t elementSize = getElementSize(header.dtype);
  std::vector<char> data =
      readExactly(file, countBytes(header.shape, elementSize),
                  "the data of shape " + formatShape(header.shape));
  if (header.isByteSwapped)
    swapBytes(data, elementSize);
  if (header.isFortranOrder)
    data = toRowMajor(data, header.shape, elementSize);
  return {header.dtype, std::move(header.shape), std::move(data)};
} catch (const Error &error) {
  throw Error(name, ": ", error.what());
} catch (const std::bad_alloc &) {
  throw Error(name, ": the array does not fit in memory");
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// Returns everything that precedes the data.
static std::string formatPreamble(tazza_dtype dtype,
                                  std::span<const int64_t> shape) {
  constexpr size_t kVersionAndLengthBytes = 4;
  std::string header = formatHeader(dtype, shape);
  size_t unpadded = kMagic.size() + kVersionAndLengthBytes + header.size() + 1;
  header.append(-unpadded % kDataAlignment, ' ').push_back('\n');
  return std::string(kMagic)
      .append({1, 0, static_cast<char>(header.size()),
               static_cast<char>(header.size() >> 8)})
      .append(header);
}

void npy::write(std::FILE *file, std::string_view name,
                const tazza_tensor &tensor) {
  auto writeBytes = [&](const void *data, size_t count) {
    return count == 0 || std::fwrite(data, 1, count, file) == count;
  };
  std::span<const int64_t> shape(tensor.sizes, tensor.rank);
  std::string preamble = formatPreamble(tensor.dtype, shape);
  size_t numBytes = countBytes(shape, getElementSize(tensor.dtype));
  if (!writeBytes(preamble.data(), preamble.size()) ||
      !writeBytes(tensor.data, numBytes) || std::fflush(file) != 0)
    throw Error(name, ": cannot write: ", std::strerror(errno));
}
