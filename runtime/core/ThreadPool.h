//===- ThreadPool.h - The default parallel loop -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_THREADPOOL_H
#define TAZZA_RUNTIME_CORE_THREADPOOL_H

#include "core/Interrupts.h"

namespace tazza::runtime {

/// Runs task(closure, i) for each i in [0, count) on up to `numThreads`
/// threads, this one included, and returns when all are done. Any number of
/// threads may call this at once, and so may a task. While this thread waits
/// for the others, it keeps asking `interruption`, of which it alone may learn.
void parallelFor(tazza_task task, void *closure, int64_t count,
                 int64_t numThreads, Interruption *interruption = nullptr);

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_THREADPOOL_H
