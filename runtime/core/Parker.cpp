//===- Parker.cpp - Where a thread waits: spinning, then asleep -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/Parker.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

using namespace tazza::runtime;

int64_t tazza::runtime::getNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void Parker::relax(int64_t elapsedNanoseconds) {
  // After longer than a task takes, the awaited thread may be queued behind us
  // on this very CPU.
  constexpr int64_t kYieldAfterNanoseconds = 20'000;
  if (elapsedNanoseconds > kYieldAfterNanoseconds) {
    sched_yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

void Parker::sleep(bool isBrief) {
  timespec nap = {.tv_sec = 0, .tv_nsec = 50'000'000};
  syscall(SYS_futex, &isAsleep, FUTEX_WAIT_PRIVATE, /*expected=*/1,
          isBrief ? &nap : nullptr);
}

void Parker::interruptSleep() {
  syscall(SYS_futex, &isAsleep, FUTEX_WAKE_PRIVATE, /*count=*/1);
}
