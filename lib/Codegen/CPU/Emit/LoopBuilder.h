//===- LoopBuilder.h - Builds a kernel's tasks and loops --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_EMIT_LOOPBUILDER_H
#define TAZZA_CODEGEN_CPU_EMIT_LOOPBUILDER_H

#include "Codegen/CPU/Emit/Vectorizer.h"
#include "Codegen/CPU/TaskBuilder.h"

namespace mlir::tazza {

/// Builds the tasks and loops that take a kernel's place.
class LoopBuilder : public TaskBuilder {
public:
  explicit LoopBuilder(Operation *kernel);

  /// Makes a buffer of the kernel available to vectorizers.
  void flatten(Value buffer, bool isInput);

  /// Hoists loads from the kernel's inputs, which LLVM cannot tell from its
  /// outputs. Each loop must be entered only where the kernel has work.
  void hoistInvariants();

  FlatBuffers buffers;

private:
  Operation *replaced;
  /// Marks where the ops that replace the kernel begin.
  Operation *first;
  DenseSet<Value> inputs;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_EMIT_LOOPBUILDER_H
