//===- Progress.cpp - How far a compile has come --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Progress.h"

#include <utility>

using namespace mlir;
using namespace mlir::tazza;

static thread_local Progress *ownProgress = nullptr;

ProgressScope::ProgressScope(Progress *progress)
    : outer(std::exchange(ownProgress, progress)) {}

ProgressScope::~ProgressScope() { ownProgress = outer; }

Progress *ProgressScope::getProgress() { return ownProgress; }

template <typename Change>
static void changeProgress(Change change) {
  Progress *progress = ownProgress;
  if (!progress || !progress->report)
    return;
  std::lock_guard lock(progress->mutex);
  change(*progress);
  progress->report(progress->user, progress->done,
                   progress->known + progress->guessed);
}

void tazza::expectRounds(int64_t count) {
  changeProgress([&](Progress &progress) { progress.roundsLeft = count; });
}

void tazza::expectKernels(int64_t count) {
  changeProgress([&](Progress &progress) {
    progress.known += count;
    progress.guessed = count * (progress.roundsLeft - 1);
  });
}

void tazza::countFinishedKernel() {
  changeProgress([](Progress &progress) { ++progress.done; });
}
