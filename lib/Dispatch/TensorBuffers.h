//===- TensorBuffers.h - The buffer that holds each tensor ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_TENSORBUFFERS_H
#define TAZZA_DISPATCH_TENSORBUFFERS_H

#include "mlir/IR/SymbolTable.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

MemRefType getBufferType(Value tensor);

/// Tensors that are empty, filled, made of scalars or cut from another take
/// memory only once something reads them.
class TensorBuffers {
public:
  TensorBuffers(Operation *function, SymbolTable &symbols)
      : b(function->getLoc(), function->getContext()), symbols(symbols) {}

  bool contains(Value tensor) const { return buffers.contains(tensor); }
  void add(Value tensor, Value buffer) { buffers[tensor] = buffer; }
  void addConstant(arith::ConstantOp constant);

  Value get(Value tensor);
  /// The same for an operand of a nest, which may need only its sizes.
  Value getInput(OpOperand &input);
  /// Some sizes are unknown if the tensor has no buffer, and does not list
  /// them.
  Shape getShape(Value tensor) const;

  /// Gives `buffer` the contents of `tensor`, if it has any.
  void copy(Value tensor, Value buffer);
  void replaceByLoad(tensor::ExtractOp extract);
  /// The part of `buffer` that a slice or an insertion names.
  Value createWindow(Value buffer, OffsetSizeAndStrideOpInterface slice);

  /// Notes an op that has been converted. It stays until `eraseOld`, since the
  /// maps would mistake a new value for one that had its address.
  void retire(Operation *op) { oldOps.push_back(op); }
  /// Erases those, and the arguments that are tensors.
  void eraseOld(Block &body);

  /// New ops go wherever this stands.
  ImplicitLocOpBuilder b;

private:
  SymbolTable &symbols;
  DenseMap<Value, Value> buffers;
  SmallVector<Operation *> oldOps;
};

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_TENSORBUFFERS_H
