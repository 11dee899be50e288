//===- Threads.h - Threads to compile on ------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_THREADS_H
#define TAZZA_SUPPORT_THREADS_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/Error.h"

#include <pthread.h>

namespace mlir::tazza {

/// The stack that a compile may take: half of a default one, so that ordinary
/// threads do their own work.
inline constexpr size_t kCompileStackBytes = size_t{4} << 20;

/// A thread with room for a compile. Where there is none to be had,
/// llvm::thread would abort.
class CompileThread {
public:
  /// `work` must outlive the thread.
  explicit CompileThread(function_ref<void()> work);
  CompileThread(const CompileThread &) = delete;
  CompileThread &operator=(const CompileThread &) = delete;
  /// Waits for the work to end.
  ~CompileThread();

  /// Why the thread did not start, as an errno, or 0.
  int getFailure() const { return failure; }

private:
  function_ref<void()> work;
  pthread_t thread{};
  int failure;
};

/// Runs numbered jobs in order on up to `numThreads` threads, this one
/// included, which all heed this one's interrupt. They share `context`, into
/// which they must load no dialect. Of the jobs that fail, the first gives the
/// error.
llvm::Error runJobs(MLIRContext *context, size_t numJobs, size_t numThreads,
                    function_ref<llvm::Error(size_t)> job);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_THREADS_H
