//===- NpyTest.cpp - Tests of reading and writing .npy files --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "npy/Npy.h"
#include "support/Error.h"
#include "tazza/runtime.h"

#include <gmock/gmock.h>

#include <memory>
#include <numeric>
#include <string>

using namespace std::string_literals;
using namespace tazza::tools;
using testing::ElementsAre;
using testing::HasSubstr;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE *)>;

static File openMemory(std::string &bytes, const char *mode) {
  return {fmemopen(bytes.data(), bytes.size(), mode), std::fclose};
}

static npy::Array read(std::string bytes) {
  return npy::read(openMemory(bytes, "rb").get(), "x.npy");
}

static std::string write(npy::Array array, size_t room = 1024) {
  std::string bytes(room + array.data.size(), '\0');
  File file = openMemory(bytes, "wb");
  npy::write(file.get(), "y.npy", array.asTensor());
  return bytes.substr(0, std::ftell(file.get()));
}

static std::string makeFile(const std::string &header,
                            const std::string &data = "", char major = 1) {
  std::string length(major == 1 ? 2 : 4, '\0');
  for (size_t i = 0; i < length.size(); ++i)
    length[i] = static_cast<char>(header.size() >> 8 * i);
  return "\x93NUMPY"s + major + '\0' + length + header + data;
}

static std::string makeHeader(const std::string &descr,
                              const std::string &shape,
                              const std::string &fortranOrder = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortranOrder +
         ", 'shape': " + shape + ", }\n";
}

static std::string getData(const npy::Array &array) {
  return {array.data.begin(), array.data.end()};
}

static void expectRefusal(const std::string &bytes,
                          const std::string &message) {
  EXPECT_THAT([&] { read(bytes); },
              testing::ThrowsMessage<Error>(testing::AllOf(
                  testing::StartsWith("x.npy: "), HasSubstr(message))));
}

TEST(Npy, WritesWhatNumPyDoes) {
  std::string header = "{'descr': '<i2', 'fortran_order': False, "
                       "'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(write({TAZZA_INT16, {2}, {'a', 'b', 'c', 'd'}}),
            makeFile(header + "\n", "abcd"));
}

TEST(Npy, RoundTripsEveryDTypeAndShape) {
  for (tazza_dtype dtype = 0; tazza_dtype_name(dtype); ++dtype) {
    for (const std::vector<int64_t> &shape :
         std::vector<std::vector<int64_t>>{{},
                                           {0},
                                           {5},
                                           {2, 0, 3},
                                           {700, 1000},
                                           std::vector<int64_t>(16, 1)}) {
      npy::Array array = {dtype, shape, {}};
      array.data.resize(std::accumulate(shape.begin(), shape.end(),
                                        int64_t{tazza_dtype_size(dtype)},
                                        std::multiplies()));
      std::iota(array.data.begin(), array.data.end(), 0);
      npy::Array copy = read(write(array));
      EXPECT_EQ(copy.dtype, dtype);
      EXPECT_EQ(copy.shape, shape);
      EXPECT_TRUE(copy.data == array.data);
    }
  }
}

TEST(Npy, ReadsFormats2And3) {
  std::string header = makeHeader("'|u1'", "(2,)") + std::string(70'000, ' ');
  for (char major : {2, 3})
    EXPECT_EQ(getData(read(makeFile(header, "ab", major))), "ab");
}

TEST(Npy, ReadsOtherWritersHeaders) {
  npy::Array array = read(makeFile(
      R"({ "shape":(1L,2L),"fortran_order":False,"descr":"|V2"})", "abcd"));
  EXPECT_EQ(array.dtype, TAZZA_BFLOAT16);
  EXPECT_THAT(array.shape, ElementsAre(1, 2));
}

TEST(Npy, SwapsBigEndianBytes) {
  EXPECT_EQ(getData(read(makeFile(makeHeader("'>f4'", "(2,)"), "abcdefgh"))),
            "dcbahgfe");
}

TEST(Npy, ReordersFortranData) {
  npy::Array array = read(makeFile(makeHeader("'>u2'", "(2, 3, 2)", "True"),
                                   "aAbBcCdDeEfFgGhHiIjJkKlL"));
  EXPECT_THAT(array.shape, ElementsAre(2, 3, 2));
  EXPECT_EQ(getData(array), "AaGgCcIiEeKkBbHhDdJjFfLl");
}

TEST(Npy, RefusesEveryTruncation) {
  std::string file = makeFile(makeHeader("'<f4'", "(2,)"), "abcdefgh");
  for (size_t size = 0; size < file.size(); ++size)
    expectRefusal(file.substr(0, size), "");
  expectRefusal(file.substr(0, 20), "the header needs 58 bytes, but has 10");
  expectRefusal(file.substr(0, file.size() - 3),
                "the data of shape (2,) needs 8 bytes, but has 5");
}

TEST(Npy, ReadsOrRefusesEveryDamagedByte) {
  std::string file = makeFile(makeHeader("'<f4'", "(1, 2)"), "abcdefgh");
  for (size_t position = 0; position < file.size(); ++position) {
    for (char byte : "\0\xFF 9-'\"(),:{}["s) {
      std::string damaged = file;
      damaged[position] = byte;
      try {
        EXPECT_LE(read(damaged).data.size(), 8u);
      } catch (const Error &error) {
        EXPECT_THAT(error.what(), testing::MatchesRegex("x.npy: [ -~]+"));
      }
    }
  }
}

TEST(Npy, RefusesOtherFormats) {
  expectRefusal("PK\x03\x04 an archive", "not a .npy file");
  expectRefusal(makeFile("{}", "", 4), "format 4.0");
}

TEST(Npy, RefusesOversizedClaims) {
  expectRefusal("\x93NUMPY\x02\x00\xFF\xFF\xFF\xFF"s, "4294967295 bytes");
  expectRefusal(makeFile(makeHeader("'|u1'", "(35184372088832,)"), "a"),
                "needs 35184372088832 bytes, but has 1");
  expectRefusal(makeFile(makeHeader("'<f4'", "(0, 4294967296, 4294967296)")),
                "(0, 4294967296, 4294967296), whose size in bytes overflows");
  expectRefusal(
      makeFile(makeHeader("'<f4'", formatShape(std::vector<int64_t>(17, 1)))),
      "rank 17, but the limit is 16");
}

TEST(Npy, RefusesBadHeaders) {
  auto expectBad = [](const std::string &header, const std::string &message) {
    expectRefusal(makeFile(header), message);
  };
  expectBad(makeHeader("'<c8'", "()"), "dtype '<c8'");
  expectBad(makeHeader("'|O'", "()"), "dtype '|O'");
  expectBad(makeHeader("[('a', '<f4')]", "()"), "structured dtype");
  expectBad(makeHeader("'<f4'", "(-1,)"), "expected a size from 0");
  expectBad(makeHeader("'<f4'", "(99999999999999999999,)"), "found '9999");
  expectBad(makeHeader("'<f4'", "()", "0"), "expected True or False");
  expectBad(makeHeader("'<f4'", "()") + "x", "expected its end");
  expectBad("{'descr': '<f4', 'shape': ()}", "lacks the key 'fortran_order'");
  expectBad("{'shape': (), 'shape': ()}", "repeated key 'shape'");
}

TEST(Npy, ReportsAFailedWrite) {
  EXPECT_THAT([] { write({TAZZA_INT8, {1}, {'a'}}, /*room=*/8); },
              testing::ThrowsMessage<Error>(HasSubstr("y.npy: cannot write")));
}
