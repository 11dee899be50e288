//===- LoopBuilder.h - Builds a kernel's tasks and loops --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_LOOPBUILDER_H
#define TAZZA_CODEGEN_CPU_LOOPBUILDER_H

#include "Codegen/CPU/Vectorizer.h"

namespace mlir::tazza {

/// Builds the control flow that takes a kernel's place. It leaves out loops and
/// branches whose outcome is known.
class LoopBuilder {
public:
  using Values = SmallVector<Value>;

  explicit LoopBuilder(Operation *kernel);

  /// Builds a parallel loop. Its body may hold `memref.alloca`s.
  void forEachTask(Size count, function_ref<void(Size)> body);

  Values repeat(Size begin, Size length, int64_t step, ValueRange carried,
                function_ref<Values(Size, ValueRange)> body);
  void repeat(Size begin, Size length, int64_t step,
              function_ref<void(Size)> body);

  void when(Size condition, function_ref<void()> body,
            function_ref<void()> otherwise = nullptr);

  /// Makes a buffer of the kernel available to vectorizers.
  void flatten(Value buffer, bool isInput);

  /// Hoists loads from the kernel's inputs, which LLVM cannot tell from its
  /// outputs. Each loop must be entered only where the kernel has work.
  void hoistInvariants();

  ImplicitLocOpBuilder b;
  SizeBuilder math{b};
  FlatBuffers buffers;

private:
  DenseSet<Value> inputs;
  SmallVector<Operation *> tasks;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_LOOPBUILDER_H
