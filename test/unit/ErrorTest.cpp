//===- ErrorTest.cpp - Tests of error messages ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Error.h"
#include "tazza/runtime.h"

#include <gmock/gmock.h>

#include <string>
#include <thread>

using namespace tazza::runtime;

TEST(Error, FormatsTheMessageAndReturnsTheStatus) {
  EXPECT_EQ(fail(TAZZA_ERROR_INDEX, "axis %d of %s", 3, "x"),
            TAZZA_ERROR_INDEX);
  EXPECT_STREQ(tazza_last_error(), "axis 3 of x");
}

TEST(Error, MayQuoteThePreviousMessage) {
  fail(TAZZA_ERROR_VALUE, "inner");
  fail(TAZZA_ERROR_VALUE, "outer: %s", tazza_last_error());
  EXPECT_STREQ(tazza_last_error(), "outer: inner");
}

TEST(Error, BelongsToItsThread) {
  fail(TAZZA_ERROR_VALUE, "mine");
  std::thread([] {
    EXPECT_STREQ(tazza_last_error(), "");
    fail(TAZZA_ERROR_VALUE, "theirs");
  }).join();
  EXPECT_STREQ(tazza_last_error(), "mine");
}

TEST(Error, IsTruncatedBetweenCharacters) {
  std::string euros;
  while (euros.size() < Message::kCapacity)
    euros += "€";
  for (const char *prefix : {"", "a", "ab"}) {
    Message().append("%s%s", prefix, euros.c_str()).append("x").record(0);
    EXPECT_THAT(tazza_last_error(), testing::EndsWith("€..."));
  }
}
