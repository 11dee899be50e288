//===- TorchThreads.cpp - Parallel loops on PyTorch's threads -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Idle threads spin before they sleep, so two pools whose kernels alternate
// take the cores from each other. A call on PyTorch's tensors therefore uses
// PyTorch's pool, through its stable C interface. That reaches whichever OpenMP
// runtime PyTorch is bound to, preloaded ones included, and never changes the
// team's size, which would make libgomp restart its threads.

#include "TorchThreads.h"

#include "TorchLibrary.h"
#include "core/Parker.h"
#include "core/TaskRange.h"
#include "tazza/runtime.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <dlfcn.h>
#include <memory>
#include <pthread.h>
#include <string_view>

using namespace tazza;
using namespace tazza::python;

//===----------------------------------------------------------------------===//
// Forks
//===----------------------------------------------------------------------===//

/// Whether this process is a fork that has not run a program of its own.
static bool readIsForked() {
  constexpr unsigned kForkedWithoutExec = 0x40; // PF_FORKNOEXEC
  std::FILE *file = std::fopen("/proc/self/stat", "re");
  if (!file)
    return false;
  char buffer[256];
  std::string_view line(buffer, std::fread(buffer, 1, sizeof(buffer), file));
  std::fclose(file);

  // The flags are the seventh field after the name, which may hold anything.
  size_t start = line.rfind(')');
  for (int field = 0; field < 7 && start != line.npos; ++field)
    start = line.find(' ', start + 1);
  unsigned flags = 0;
  if (start != line.npos)
    std::from_chars(line.data() + start + 1, line.data() + line.size(), flags);
  return flags & kForkedWithoutExec;
}

/// In a fork, libgomp waits forever for the threads that the parent had. The
/// fork may have come before Tazza was imported.
static bool isForked = readIsForked();

[[gnu::constructor]] static void noteLaterForks() {
  pthread_atfork(nullptr, nullptr, [] { isForked = true; });
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

namespace {
/// From torch/csrc/stable/c/shim.h. Each returns 0 on success.
struct TorchApi {
  using Body = void (*)(int64_t begin, int64_t end, void *closure);

  /// Null before PyTorch 2.10.
  static const TorchApi *find();

  int32_t (*parallelFor)(int64_t begin, int64_t end, int64_t grainSize,
                         Body body, void *closure);
  int32_t (*getNumThreads)(uint32_t *count);
};

/// Two cache lines, because CPUs prefetch them in pairs.
struct alignas(128) Lane {
  runtime::TaskRange tasks;
};

/// Tasks are dealt as in Tazza's own pool. A thread's share is also the part of
/// a tensor that PyTorch's loops give it, so its cache may hold that already.
struct Loop {
  /// Runs the tasks of lane `self`, then any others that are left.
  void takePart(size_t self);
  bool steal(size_t self) const;
  /// OpenMP's own wait would be deaf to an interrupt.
  void waitForOthers();

  tazza_task task;
  void *closure;
  std::span<Lane> lanes;
  pthread_t caller = pthread_self();
  /// How many threads may have claimed a task that is not done.
  std::atomic<int32_t> numBusy = 0;
  runtime::Parker parker = {};
};
} // namespace

const TorchApi *TorchApi::find() {
  static const TorchApi api = [] {
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
      return TorchApi{};
    return TorchApi{reinterpret_cast<decltype(TorchApi::parallelFor)>(
                        dlsym(library, "torch_parallel_for")),
                    reinterpret_cast<decltype(TorchApi::getNumThreads)>(
                        dlsym(library, "torch_get_num_threads"))};
  }();
  return api.parallelFor && api.getNumThreads ? &api : nullptr;
}

void Loop::takePart(size_t self) {
  ++numBusy;
  do {
    for (uint32_t index; lanes[self].tasks.claim(index);)
      task(closure, index);
  } while (steal(self));
  if (--numBusy == 0)
    parker.wake();
  else if (pthread_equal(pthread_self(), caller))
    waitForOthers();
}

void Loop::waitForOthers() {
  constexpr int64_t kSpinNanoseconds = 1'000'000;
  runtime::Interruption interruption(tazza_get_interrupt());
  if (interruption.isPossible())
    parker.waitUntil([&] { return numBusy == 0; }, kSpinNanoseconds,
                     &interruption);
}

bool Loop::steal(size_t self) const {
  for (size_t offset = 1; offset < lanes.size(); ++offset) {
    Lane &victim = lanes[(self + offset) % lanes.size()];
    if (lanes[self].tasks.stealFrom(victim.tasks))
      return true;
  }
  return false;
}

static void runOnTorchThreads(void *context, tazza_task task, void *closure,
                              int64_t count) {
  int64_t numLanes = std::min<int64_t>(
      static_cast<tazza_context *>(context)->num_threads, count);
  std::unique_ptr<Lane[]> lanes(new (std::nothrow) Lane[numLanes]);
  if (!lanes || count > UINT32_MAX) {
    for (int64_t index = 0; index < count; ++index)
      task(closure, index);
    return;
  }

  for (int64_t lane = 0; lane < numLanes; ++lane)
    lanes[lane].tasks.assign(count * lane / numLanes,
                             count * (lane + 1) / numLanes);
  Loop loop = {task, closure, {lanes.get(), lanes.get() + numLanes}};
  // A thread that is given several lanes, as inside another parallel loop,
  // steals the rest.
  auto body = [](int64_t begin, int64_t, void *shared) {
    static_cast<Loop *>(shared)->takePart(begin);
  };
  if (TorchApi::find()->parallelFor(0, numLanes, 1, body, &loop) != 0)
    loop.takePart(0);
}

void python::borrowTorchThreads(const ArrayView *model,
                                tazza_context &context) {
  if (!model || !model->place.isHost() ||
      !dynamic_cast<const TorchLibrary *>(model->library))
    return;
  const TorchApi *api = TorchApi::find();
  uint32_t count = 0;
  if (!api || api->getNumThreads(&count) != 0)
    return;

  context.num_threads = std::min<int64_t>(count, tazza_get_num_threads());
  if (context.num_threads > 1 && !isForked) {
    context.user = &context;
    context.parallel_for = runOnTorchThreads;
  }
}
