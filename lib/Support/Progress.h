//===- Progress.h - How far a compile has come ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_PROGRESS_H
#define TAZZA_SUPPORT_PROGRESS_H

#include <cstdint>
#include <mutex>

namespace mlir::tazza {

/// Counts the kernels of one compile, on all its threads, and reports changes.
struct Progress {
  /// May be null.
  void (*report)(void *user, int64_t done, int64_t total) = nullptr;
  void *user = nullptr;

  std::mutex mutex;
  int64_t done = 0, known = 0, guessed = 0, roundsLeft = 1;
};

/// While it lives, its thread's kernels count towards `progress`, if any.
class ProgressScope {
public:
  explicit ProgressScope(Progress *progress);
  ProgressScope(const ProgressScope &) = delete;
  ProgressScope &operator=(const ProgressScope &) = delete;
  ~ProgressScope();

  /// For another thread that takes part in this one's compile. May be null.
  static Progress *getProgress();

private:
  Progress *outer;
};

/// Says that about as many kernels as come next will come `count` times in all.
void expectRounds(int64_t count);
void expectKernels(int64_t count);
void countFinishedKernel();

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_PROGRESS_H
