//===- LoopBuilder.h - Builds a kernel's tasks and loops --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_LOOPBUILDER_H
#define TAZZA_CODEGEN_CPU_LOOPBUILDER_H

#include "Codegen/CPU/Vectorizer.h"
#include "Codegen/Common/ControlFlowBuilder.h"

namespace mlir::tazza {

/// Builds the tasks and loops that take a kernel's place.
class LoopBuilder : public ControlFlowBuilder {
public:
  explicit LoopBuilder(Operation *kernel);

  /// Builds a parallel loop. Its body may hold `memref.alloca`s.
  void forEachTask(Size count, function_ref<void(Size)> body);

  /// Makes a buffer of the kernel available to vectorizers.
  void flatten(Value buffer, bool isInput);

  /// Hoists loads from the kernel's inputs, which LLVM cannot tell from its
  /// outputs. Each loop must be entered only where the kernel has work.
  void hoistInvariants();

  FlatBuffers buffers;

private:
  DenseSet<Value> inputs;
  SmallVector<Operation *> tasks;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_LOOPBUILDER_H
