//===- Guard.h - Keeps the compiler from harming its host -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CAPI_GUARD_H
#define TAZZA_CAPI_GUARD_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tazza::jit {

/// Makes other threads' forks wait while it lives. LLVM has global locks, and a
/// child would inherit them from threads that it lacks. These do not nest.
class ForkDelay {
public:
  ForkDelay();
  ForkDelay(const ForkDelay &) = delete;
  ForkDelay &operator=(const ForkDelay &) = delete;
  ~ForkDelay();
};

/// Runs work that enters LLVM. It delays forks, and moves to a thread of its
/// own if the caller's stack is too small for the deepest input.
llvm::Error runGuarded(llvm::function_ref<llvm::Error()> work);

} // namespace tazza::jit

#endif // TAZZA_CAPI_GUARD_H
