//===- ControlFlowBuilder.h - Loops and branches on sizes -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_COMMON_CONTROLFLOWBUILDER_H
#define TAZZA_CODEGEN_COMMON_CONTROLFLOWBUILDER_H

#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// Builds loops and branches, and leaves out those whose outcome is known.
class ControlFlowBuilder {
public:
  using Values = SmallVector<Value>;

  explicit ControlFlowBuilder(const ImplicitLocOpBuilder &place) : b(place) {}
  ControlFlowBuilder(const ControlFlowBuilder &) = delete;

  Values repeat(Size begin, Size length, Size step, ValueRange carried,
                function_ref<Values(Size, ValueRange)> body);
  void repeat(Size begin, Size length, Size step,
              function_ref<void(Size)> body);
  /// Runs `body` at least once. It says whether to go on, and with what.
  Values repeatWhile(ValueRange carried,
                     function_ref<std::pair<Size, Values>(ValueRange)> body);

  void when(Size condition, function_ref<void()> body,
            function_ref<void()> otherwise = nullptr);
  Values choose(Size condition, function_ref<Values()> onTrue,
                function_ref<Values()> onFalse);

  ImplicitLocOpBuilder b;
  SizeBuilder math{b};
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_COMMON_CONTROLFLOWBUILDER_H
