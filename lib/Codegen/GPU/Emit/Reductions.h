//===- Reductions.h - A thread's part in a kernel's totals ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_EMIT_REDUCTIONS_H
#define TAZZA_CODEGEN_GPU_EMIT_REDUCTIONS_H

#include "Codegen/GPU/Emit/Chunk.h"
#include "Codegen/GPU/Emit/Team.h"

namespace mlir::tazza::simt {

/// The reductions of one kernel. Each step, a thread combines its terms
/// pairwise and adds them to a total, which is float64 for a long float32 sum.
///
/// A thread may work on several results, and then has that many totals of the
/// first reduction, followed by those of the next.
class Reductions {
public:
  struct Reduction {
    OpOperand *output;
    Operation *combiner;
    Value identity;
    Type totalType;
  };

  Reductions(linalg::LinalgOp kernel, Size numSteps);

  ArrayRef<Reduction> getAll() const { return all; }
  /// The terms, and the outputs that are no reductions.
  ArrayRef<Value> getNeeds() const { return needs; }

  Values getIdentities(ImplicitLocOpBuilder &b, int64_t numResults) const;
  Value combine(ImplicitLocOpBuilder &b, size_t which, Value lhs,
                Value rhs) const;
  Values addStep(ImplicitLocOpBuilder &b, MutableArrayRef<Chunk> chunks,
                 Values totals) const;
  /// Gives each thread its team's totals of one result.
  Values combineOver(ImplicitLocOpBuilder &b, Team &team, Values totals) const;
  /// Rounds a total to its output's type.
  Value finish(ImplicitLocOpBuilder &b, size_t which, Value total) const {
    return convert(b, total, all[which].identity.getType());
  }

private:
  Value combineAll(ImplicitLocOpBuilder &b, size_t which,
                   ArrayRef<Value> terms) const;

  SmallVector<Reduction> all;
  SmallVector<Value> needs;
};

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_EMIT_REDUCTIONS_H
