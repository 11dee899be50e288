//===- ThreadCount.cpp - How many threads a call may use ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/ThreadCount.h"

#include "core/AllowedCpus.h"
#include "core/CpuQuota.h"
#include "core/Error.h"
#include "tazza/runtime.h"

#include <algorithm>
#include <atomic>
#include <pthread.h>
#include <stdlib.h>

using namespace tazza::runtime;

/// Each is 0 while unknown.
static constinit std::atomic<int32_t> chosenCount = 0;
static constinit std::atomic<int32_t> defaultCount = 0;

static void forgetDefaultCount() { defaultCount = 0; }

/// A child often narrows its affinity before its first call.
[[gnu::constructor]] static void forgetDefaultCountInChildren() {
  pthread_atfork(nullptr, nullptr, forgetDefaultCount);
}

/// Returns 0 unless TAZZA_NUM_THREADS is a positive integer.
static int64_t readEnvironmentCount() {
  const char *text = getenv("TAZZA_NUM_THREADS");
  if (!text)
    return 0;
  char *end;
  int64_t count = strtoll(text, &end, 10);
  return *end == '\0' && count > 0 ? count : 0;
}

static int32_t computeDefaultCount() {
  int64_t count = readEnvironmentCount();
  if (count == 0)
    count = std::min(AllowedCpus().count(), readCpuQuota());
  return std::clamp<int64_t>(count, 1, kMaxThreads);
}

tazza_status tazza_set_num_threads(int32_t count) {
  if (count < 0 || count > kMaxThreads)
    return fail(TAZZA_ERROR_VALUE,
                "the number of threads must be from 1 to %d, or 0 for the "
                "default, but is %d",
                kMaxThreads, count);
  forgetDefaultCount();
  chosenCount = count;
  return TAZZA_OK;
}

int32_t tazza_get_num_threads() {
  if (int32_t count = chosenCount)
    return count;
  if (int32_t count = defaultCount)
    return count;
  return defaultCount = computeDefaultCount();
}
