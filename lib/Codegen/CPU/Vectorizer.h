//===- Vectorizer.h - A kernel's body, a vector at a time -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_VECTORIZER_H
#define TAZZA_CODEGEN_CPU_VECTORIZER_H

#include "Codegen/CPU/Lanes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {

/// A kernel's buffers, each viewed with rank 1.
using FlatBuffers = DenseMap<Value, Value>;

/// Evaluates a kernel's body at one vector of points. What is the same in all
/// lanes stays scalar, and branches that are not become masks.
class Vectorizer {
public:
  /// `indices` has an entry for each dimension of the kernel.
  Vectorizer(ImplicitLocOpBuilder &b, linalg::LinalgOp kernel,
             const FlatBuffers &buffers, ArrayRef<Lanes> indices,
             int64_t numLanes, Value tailMask)
      : b(b), lanes(b, numLanes), kernel(kernel), buffers(buffers),
        indices(indices), mask{tailMask} {}

  /// Emits all but the combining of reductions, and stores the other outputs.
  /// `prefixSum` turns a scan's terms into its sums.
  void emitBody(function_ref<Value(Value)> prefixSum = nullptr);

  /// The vector for a value of the body, once that is emitted.
  Value getVector(Value value) { return lanes.toVector(lookUp(value)); }

  void store(Value vector, OpOperand &output);

private:
  Lanes lookUp(Value value) const;
  Lanes getOffset(OpOperand &operand);
  void emit(Operation &op);
  Lanes emitArithmetic(Operation &op);
  Value emitIf(scf::IfOp ifOp);
  Value emitBranch(Block *block);

  ImplicitLocOpBuilder &b;
  LaneBuilder lanes;
  linalg::LinalgOp kernel;
  const FlatBuffers &buffers;
  SmallVector<Lanes, 4> indices;
  LaneMask mask;
  DenseMap<Value, Lanes> values;
};

/// The op that combines a reduction's total with a term, its operands in that
/// order. Null if `output` is no reduction.
Operation *getCombiner(linalg::LinalgOp kernel, OpOperand &output);

/// Copies a scalar op to work on vectors.
Value cloneOnVectors(ImplicitLocOpBuilder &b, Operation *op,
                     ValueRange operands, Type resultType);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_VECTORIZER_H
