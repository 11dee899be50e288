//===- Interrupts.cpp - Leaving compiled code early -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Interrupts.h"

#include <setjmp.h>
#include <utility>

using namespace tazza;

static constinit thread_local const tazza_interrupt *ownInterrupt = nullptr;
static constinit thread_local jmp_buf *latestExit = nullptr;

constinit std::atomic<int32_t> runtime::numInterruptibleThreads = 0;

const tazza_interrupt *tazza_set_interrupt(const tazza_interrupt *interrupt) {
  runtime::numInterruptibleThreads.fetch_add((interrupt != nullptr) -
                                                 (ownInterrupt != nullptr),
                                             std::memory_order_relaxed);
  return std::exchange(ownInterrupt, interrupt);
}

const tazza_interrupt *tazza_get_interrupt() { return ownInterrupt; }

bool runtime::runAbandonably(tazza_task task, void *closure, int64_t index) {
  jmp_buf exit;
  jmp_buf *&latest = latestExit;
  jmp_buf *outer = std::exchange(latest, &exit);
  // These variants leave the signal mask alone, which saves a system call.
  if (_setjmp(exit) != 0) {
    latest = outer;
    return false;
  }
  task(closure, index);
  latest = outer;
  return true;
}

void runtime::abandonCode() { _longjmp(*latestExit, 1); }
