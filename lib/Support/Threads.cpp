//===- Threads.cpp - Threads to compile on --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Threads.h"

#include "Support/Interrupts.h"
#include "Support/Progress.h"
#include "llvm/Support/ThreadPool.h"

#include <list>

using namespace mlir;
using namespace mlir::tazza;

CompileThread::CompileThread(function_ref<void()> work) : work(work) {
  auto start = [](void *self) -> void * {
    static_cast<CompileThread *>(self)->work();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 2 * kCompileStackBytes);
  failure = pthread_create(&thread, &attributes, start, this);
  pthread_attr_destroy(&attributes);
}

CompileThread::~CompileThread() {
  if (failure == 0)
    pthread_join(thread, /*result=*/nullptr);
}

namespace {
/// A context locks its tables only if it has a pool. This one starts no thread.
struct InlinePool final : llvm::ThreadPoolInterface {
  void asyncEnqueue(llvm::unique_function<void()> task,
                    llvm::ThreadPoolTaskGroup *) override {
    task();
  }
  void wait() override {}
  void wait(llvm::ThreadPoolTaskGroup &) override {}
  unsigned getMaxConcurrency() const override { return 1; }
};
} // namespace

llvm::Error tazza::runJobs(MLIRContext *context, size_t numJobs,
                           size_t numThreads,
                           function_ref<llvm::Error(size_t)> job) {
  std::atomic<size_t> next = 0;
  std::vector<std::optional<llvm::Error>> errors(numJobs);
  auto takeJobs = [&] {
    for (size_t number = next++; number < numJobs; number = next++) {
      if (llvm::Error error = job(number)) {
        errors[number] = std::move(error);
        next = numJobs;
      }
    }
  };
  auto help = [&, interrupt = InterruptScope::getInterrupt(),
               progress = ProgressScope::getProgress()] {
    InterruptScope interruptScope(interrupt);
    ProgressScope progressScope(progress);
    takeJobs();
  };

  static InlinePool pool;
  numThreads = std::min(numThreads, numJobs);
  bool startsSharing = numThreads > 1 && !context->isMultithreadingEnabled();
  if (startsSharing)
    context->setThreadPool(pool);
  std::list<CompileThread> helpers;
  while (helpers.size() + 1 < numThreads)
    helpers.emplace_back(help);
  takeJobs();
  helpers.clear();
  if (startsSharing)
    context->disableMultithreading();

  llvm::Error first = llvm::Error::success();
  for (std::optional<llvm::Error> &error : errors) {
    if (error && first)
      consumeError(std::move(*error));
    else if (error)
      first = std::move(*error);
  }
  return first;
}
