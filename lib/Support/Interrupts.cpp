//===- Interrupts.cpp - Stopping a compile between its passes -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Interrupts.h"

#include "Support/Error.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::tazza;

static thread_local InterruptScope *innermostScope = nullptr;

InterruptScope::InterruptScope(const tazza_interrupt *interrupt)
    : interrupt(interrupt), outer(std::exchange(innermostScope, this)) {}

InterruptScope::~InterruptScope() { innermostScope = outer; }

bool InterruptScope::isInterrupted() {
  InterruptScope *scope = innermostScope;
  if (!scope || !scope->interrupt)
    return false;
  if (!scope->wasInterrupted)
    scope->wasInterrupted =
        scope->interrupt->is_requested(scope->interrupt->user);
  return scope->wasInterrupted;
}

const tazza_interrupt *InterruptScope::getInterrupt() {
  return innermostScope ? innermostScope->interrupt : nullptr;
}

llvm::Error tazza::checkForInterrupt() {
  if (InterruptScope::isInterrupted())
    return makeError(TAZZA_INTERRUPTED, "the compile was interrupted");
  return llvm::Error::success();
}

namespace {
struct InterruptInstrumentation final : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *) override {
    if (InterruptScope::isInterrupted())
      signalPassFailure(pass);
  }
};

} // namespace

void tazza::heedInterrupts(PassManager &passes) {
  passes.addInstrumentation(std::make_unique<InterruptInstrumentation>());
}
