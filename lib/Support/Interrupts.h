//===- Interrupts.h - Stopping a compile between its passes -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_INTERRUPTS_H
#define TAZZA_SUPPORT_INTERRUPTS_H

#include "mlir/Support/LLVM.h"
#include "tazza/runtime.h"
#include "llvm/Support/Error.h"

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::tazza {

/// While it lives, the compiles on its thread heed an interrupt.
class InterruptScope {
public:
  /// `interrupt` may be null.
  explicit InterruptScope(const tazza_interrupt *interrupt);
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;
  ~InterruptScope();

  /// Whether this thread's scope has been interrupted. If so, it stays so.
  static bool isInterrupted();

  /// For another thread that takes part in this one's compile. May be null.
  static const tazza_interrupt *getInterrupt();

private:
  const tazza_interrupt *interrupt;
  InterruptScope *outer;
  bool wasInterrupted = false;
};

/// Fails with TAZZA_INTERRUPTED, if this thread's scope has been.
llvm::Error checkForInterrupt();

/// Makes the pass that ends next after an interrupt fail.
void heedInterrupts(PassManager &passes);

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_INTERRUPTS_H
