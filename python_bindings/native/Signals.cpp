//===- Signals.cpp - Ctrl-C during kernels and compiles -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Signals.h"

#include "../../tools/support/ProgressLine.h"

#include <future>
#include <string>
#include <thread>
#include <utility>

using namespace tazza;
using namespace tazza::python;

/// Taking the GIL from a busy thread costs 5 ms.
static constexpr std::chrono::milliseconds kHandlerInterval{100};

/// Python runs signal handlers on no other thread.
static bool isMainThread() { return gettid() == getpid(); }

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

int32_t SignalWatch::isRequested(void *self) {
  auto &watch = *static_cast<SignalWatch *>(self);
  if (!watch.hasRaised && pthread_equal(pthread_self(), watch.caller))
    watch.runHandlersIfDue();
  return watch.hasRaised;
}

/// This clock is coarse, and takes a few nanoseconds to read.
static int64_t getMilliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000 + now.tv_nsec / 1'000'000;
}

void SignalWatch::runHandlersIfDue() {
  if (dueTime != 0) {
    if (getMilliseconds() < dueTime)
      return;
    if (std::exchange(holdsGil, false))
      released.emplace();
    if (!isMainThread()) {
      dueTime = INT64_MAX;
      return;
    }
    // A handler's own calls are no part of this one.
    tazza_set_interrupt(nullptr);
    PyGILState_STATE gil = PyGILState_Ensure();
    // A print may have raised already.
    hasRaised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    PyGILState_Release(gil);
    tazza_set_interrupt(&interrupt);
  }
  dueTime = getMilliseconds() + kHandlerInterval.count();
}

//===----------------------------------------------------------------------===//
// Compiles
//===----------------------------------------------------------------------===//

namespace {
struct Outcome {
  tazza_status status;
  std::string message;
};

/// What a compile's thread shares with the one that waits for it.
struct Job {
  Job(std::function<tazza_status()> work, bool showsProgress)
      : work(std::move(work)), line(showsProgress) {}

  /// Does the work on the calling thread instead.
  void runHere() {
    check(runWithoutGil([&] {
      tazza_status status = line.follow(std::ref(work));
      line.close();
      return status;
    }));
  }

  Outcome run() {
    pthread_setname_np(pthread_self(), "tazza-compiler");
    auto isRequested = [](void *job) -> int32_t {
      return static_cast<Job *>(job)->isAbandoned;
    };
    tazza_interrupt interrupt = {isRequested, this, /*spares_results=*/false};
    tazza_set_interrupt(&interrupt);
    tazza_status status = line.follow(std::ref(work));
    tazza_set_interrupt(nullptr);
    return {status, status == TAZZA_OK ? "" : tazza_last_error()};
  }

  std::function<tazza_status()> work;
  tools::ProgressLine line;
  std::atomic<bool> isAbandoned = false;
};
} // namespace

static bool endsSoon(const std::future<Outcome> &outcome) {
  ReleasedGil released;
  return outcome.wait_for(kHandlerInterval) == std::future_status::ready;
}

/// A notebook, for one, replaces sys.stderr and leaves the process its own.
static bool isStderrATerminal() {
  if (!isatty(STDERR_FILENO))
    return false;
  nb::object stream = nb::borrow(PySys_GetObject("stderr"));
  try {
    return stream && nb::bool_(stream.attr("isatty")());
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    return false;
  }
}

void python::runCompiler(std::function<tazza_status()> work) {
  auto job = std::make_shared<Job>(std::move(work), isStderrATerminal());
  if (!isMainThread())
    return job->runHere();

  std::packaged_task<Outcome()> task([job] { return job->run(); });
  std::future<Outcome> outcome = task.get_future();
  std::thread thread;
  try {
    thread = std::thread(std::move(task));
  } catch (const std::system_error &) {
    return job->runHere();
  }
  while (!endsSoon(outcome)) {
    if (PyErr_CheckSignals() == 0)
      continue;
    job->isAbandoned = true;
    job->line.close();
    // The process may be about to exit, so let an export remove its files.
    endsSoon(outcome) ? thread.join() : thread.detach();
    throw nb::python_error();
  }
  thread.join();
  job->line.close();
  if (auto [status, message] = outcome.get(); status != TAZZA_OK)
    raiseError(status, message);
}
