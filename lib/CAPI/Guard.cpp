//===- Guard.cpp - Keeps the compiler from harming its host ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "CAPI/Guard.h"

#include "Support/Error.h"
#include "Support/Threads.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ProgramStack.h"

#include <pthread.h>

using namespace llvm;
using namespace tazza;

/// The compiler reads it and fork writes it. Writers go first, or threads that
/// keep compiling would hold a fork up forever.
static constexpr pthread_rwlock_t kUnlocked =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t forkLock = kUnlocked;

[[gnu::constructor]] static void registerForkHandlers() {
  // The child's thread has a new ID, and so does not own the lock.
  pthread_atfork([] { pthread_rwlock_wrlock(&forkLock); },
                 [] { pthread_rwlock_unlock(&forkLock); },
                 [] { forkLock = kUnlocked; });
}

jit::ForkDelay::ForkDelay() { pthread_rwlock_rdlock(&forkLock); }

jit::ForkDelay::~ForkDelay() { pthread_rwlock_unlock(&forkLock); }

namespace {
struct Stack {
  Stack() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
      return;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
  }

  /// There is no telling on a fiber, which lies outside its thread's stack.
  bool hasRoom() const {
    uintptr_t room = getStackPointer() - reinterpret_cast<uintptr_t>(bottom);
    return mlir::tazza::kCompileStackBytes <= room && room <= size;
  }

  void *bottom = nullptr;
  size_t size = 0;
};
} // namespace

static Error runOnNewThread(function_ref<Error()> work) {
  std::optional<Error> outcome;
  auto run = [&] { outcome.emplace(work()); };
  if (int code = mlir::tazza::CompileThread(run).getFailure())
    return mlir::tazza::makeError(
        TAZZA_ERROR_MEMORY,
        "this thread's stack is too small to compile on, and no other thread "
        "can be started: " +
            sys::StrError(code));
  return std::move(*outcome);
}

Error jit::runGuarded(function_ref<Error()> work) {
  static thread_local const Stack stack;
  ForkDelay delay;
  return stack.hasRoom() ? work() : runOnNewThread(work);
}
