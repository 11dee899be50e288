//===- ThreadPoolTest.cpp - Tests of the default parallel loop ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/ThreadPool.h"
#include "Fork.h"
#include "core/CpuQuota.h"
#include "core/ThreadCount.h"
#include "tazza/runtime.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <latch>
#include <pthread.h>
#include <set>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using tazza::test::runInFork;

template <typename Body>
static void forEach(int64_t count, Body body) {
  tazza::runtime::parallelFor(
      [](void *closure, int64_t i) { (*static_cast<Body *>(closure))(i); },
      &body, count, tazza_get_num_threads());
}

/// Runs body(i) on the pool's thread i, by letting no task end until all have
/// begun. Compiled code may not do that, as a busy pool would never return.
template <typename Body>
static void onEachThread(int32_t numThreads, Body body) {
  ASSERT_EQ(tazza_set_num_threads(numThreads), TAZZA_OK);
  std::latch begun(numThreads);
  forEach(numThreads, [&](int64_t i) {
    begun.arrive_and_wait();
    body(i);
  });
}

static bool runsEachTaskOnce(int64_t count) {
  std::vector<int> runs(count);
  forEach(count, [&](int64_t i) { ++runs[i]; });
  return std::ranges::count(runs, 1) == count;
}

static size_t countThreadsUsed(int64_t count) {
  std::vector<std::thread::id> threads(count);
  forEach(count, [&](int64_t i) {
    threads[i] = std::this_thread::get_id();
    std::this_thread::sleep_for(50us);
  });
  return std::set(threads.begin(), threads.end()).size();
}

static int64_t countProcessThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                       {});
}

namespace {
class ThreadPool : public testing::Test {
  void SetUp() override { tazza_set_num_threads(4); }
  void TearDown() override { tazza_set_num_threads(0); }
};
} // namespace

TEST_F(ThreadPool, RunsEachTaskOnce) {
  for (int32_t numThreads : {1, 2, 3, 7, 24}) {
    tazza_set_num_threads(numThreads);
    for (int repeat = 0; repeat < 100; ++repeat)
      for (int64_t count : {0, 1, 2, 3, 23, 25, 1000})
        ASSERT_TRUE(runsEachTaskOnce(count)) << numThreads << " " << count;
  }
}

TEST_F(ThreadPool, StartsWorkersOnlyAsNeeded) {
  runInFork([] {
    EXPECT_TRUE(runsEachTaskOnce(1));
    EXPECT_EQ(countProcessThreads(), 1);
    EXPECT_TRUE(runsEachTaskOnce(2));
    EXPECT_EQ(countProcessThreads(), 2);
    EXPECT_TRUE(runsEachTaskOnce(100));
    EXPECT_EQ(countProcessThreads(), 4);
  });
}

TEST_F(ThreadPool, WakesEverySleepingWorkerForTheSameTasks) {
  constexpr int32_t kNumThreads = 24;
  auto getThreads = [] {
    std::vector<std::thread::id> threads(kNumThreads);
    onEachThread(kNumThreads,
                 [&](int64_t i) { threads[i] = std::this_thread::get_id(); });
    return threads;
  };
  std::vector<std::thread::id> first = getThreads();
  EXPECT_EQ(first[0], std::this_thread::get_id());
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(getThreads(), first);
}

TEST_F(ThreadPool, StealsFromAThreadThatIsHeldUp) {
  constexpr int64_t kCount = 100;
  std::latch others(kCount - 1);
  forEach(kCount,
          [&](int64_t i) { i == 0 ? others.wait() : others.count_down(); });
}

TEST_F(ThreadPool, LeavesWorkersBeyondTheLimitIdle) {
  onEachThread(8, [](int64_t) {});
  for (int32_t numThreads : {3, 2, 1}) {
    tazza_set_num_threads(numThreads);
    EXPECT_LE(countThreadsUsed(200), static_cast<size_t>(numThreads));
  }
}

TEST_F(ThreadPool, ServesManyCallersAtOnce) {
  std::vector<std::jthread> callers(8);
  for (std::jthread &caller : callers)
    caller = std::jthread([] {
      for (int64_t count = 0; count < 1000; ++count)
        ASSERT_TRUE(runsEachTaskOnce(count));
    });
}

TEST_F(ThreadPool, Nests) {
  forEach(50, [](int64_t) {
    forEach(5, [](int64_t) { EXPECT_TRUE(runsEachTaskOnce(20)); });
  });
}

TEST_F(ThreadPool, WorksInAForkOfABusyProcess) {
  std::jthread busy([](const std::stop_token &stop) {
    while (!stop.stop_requested())
      ASSERT_TRUE(runsEachTaskOnce(1000));
  });
  for (int i = 0; i < 20; ++i)
    runInFork([] {
      onEachThread(4, [](int64_t) {});
      EXPECT_TRUE(runsEachTaskOnce(1000));
    });
}

TEST_F(ThreadPool, WorksAloneWhenNoThreadCanStart) {
  runInFork([] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 60);
    ASSERT_EQ(pthread_setattr_default_np(&attributes), 0);
    EXPECT_TRUE(runsEachTaskOnce(100));
    EXPECT_TRUE(runsEachTaskOnce(100));
    EXPECT_EQ(countProcessThreads(), 1);
  });
}

TEST_F(ThreadPool, WorkersAloneBlockSignals) {
  onEachThread(4, [](int64_t i) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGINT) == 1, i != 0);
    EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
  });
}

TEST_F(ThreadPool, WorkersDoNotInheritARoundingMode) {
  runInFork([] {
    std::fesetround(FE_UPWARD);
    onEachThread(4, [](int64_t i) {
      volatile float tiny = 1e-30f;
      EXPECT_EQ(1.0f + tiny == 1.0f, i != 0);
    });
  });
}

TEST_F(ThreadPool, UsesNoCpuWhenIdle) {
  onEachThread(16, [](int64_t) {});
  std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
}

TEST(ThreadCount, RefusesCountsOutOfRange) {
  int32_t before = tazza_get_num_threads();
  for (int32_t count : {-1, tazza::runtime::kMaxThreads + 1}) {
    EXPECT_EQ(tazza_set_num_threads(count), TAZZA_ERROR_VALUE);
    EXPECT_THAT(tazza_last_error(), testing::EndsWith(std::to_string(count)));
  }
  EXPECT_EQ(tazza_get_num_threads(), before);
}

static void narrowAffinityToOneCpu() {
  cpu_set_t oneCpu;
  CPU_ZERO(&oneCpu);
  CPU_SET(sched_getcpu(), &oneCpu);
  ASSERT_EQ(sched_setaffinity(0, sizeof(oneCpu), &oneCpu), 0);
}

TEST(ThreadCount, FollowsTheAffinityOfAChildAndNotItsParents) {
  unsetenv("TAZZA_NUM_THREADS");
  tazza_set_num_threads(0);
  EXPECT_TRUE(runsEachTaskOnce(100));
  EXPECT_LE(tazza_get_num_threads(), tazza::runtime::readCpuQuota());
  runInFork([] {
    narrowAffinityToOneCpu();
    EXPECT_EQ(countThreadsUsed(100), 1u);
  });
}

TEST(ThreadCount, FollowsTheSettingThenTheEnvironmentThenAffinity) {
  runInFork([] {
    narrowAffinityToOneCpu();
    auto getDefault = [](const char *environment) {
      setenv("TAZZA_NUM_THREADS", environment, /*overwrite=*/1);
      tazza_set_num_threads(0);
      return tazza_get_num_threads();
    };
    for (const char *unusable : {"", "0", "-3", "many", "3x"})
      EXPECT_EQ(getDefault(unusable), 1) << unusable;
    EXPECT_EQ(getDefault("99999999999"), tazza::runtime::kMaxThreads);
    EXPECT_EQ(getDefault("5"), 5);
    tazza_set_num_threads(3);
    EXPECT_EQ(tazza_get_num_threads(), 3);
  });
}
