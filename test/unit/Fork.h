//===- Fork.h - Running part of a test in a child process -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TEST_UNIT_FORK_H
#define TAZZA_TEST_UNIT_FORK_H

#include <gtest/gtest.h>

#include <cstdio>
#include <sys/wait.h>
#include <unistd.h>

namespace tazza::test {

/// Runs `body` in a fork, whose only thread is this one. The test fails if an
/// expectation in it does, or if it crashes or hangs.
template <typename Body>
void runInFork(Body body) {
  std::fflush(nullptr);
  pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(/*seconds=*/60);
    body();
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure());
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0) << "the child failed";
}

} // namespace tazza::test

#endif // TAZZA_TEST_UNIT_FORK_H
