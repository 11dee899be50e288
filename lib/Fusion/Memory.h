//===- Memory.h - The tensors that kernels can read -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_FUSION_MEMORY_H
#define TAZZA_FUSION_MEMORY_H

#include "Transforms/SizeAnalysis.h"

namespace mlir::tazza {

/// Maps values of the tazza dialect to the tensors, of storage types, that hold
/// them. Arguments and constants are there from the start, and a reshape is
/// wherever its input is.
class Memory {
public:
  /// New ops go to wherever `builder` then stands.
  Memory(ImplicitLocOpBuilder &builder, SizeAnalysis &sizes)
      : builder(builder), sizes(sizes) {}

  /// The value that `value` is a mere view of, or else itself.
  static Value getViewed(Value value);

  bool contains(Value value) const;
  void add(Value value, Value tensor) { tensors[value] = tensor; }
  /// For a tensor that is not a nest's result, and so tells no shape.
  void add(Value value, Value tensor, const Shape &shape) {
    add(value, tensor);
    shapes[tensor] = shape;
  }

  /// The tensor that holds `value`, with the sizes that the analysis gives it.
  /// Unless given, its type is as static as those sizes are.
  Value get(Value value, RankedTensorType type = {});
  /// The same elements, seen with another shape.
  Value getAs(Value value, ArrayRef<Size> shape, RankedTensorType type = {});

  Value createEmpty(ArrayRef<Size> shape, Type storageType);
  Value createReshape(Value tensor, ArrayRef<Size> shape,
                      RankedTensorType type);

private:
  Value view(Value tensor, ArrayRef<Size> shape, RankedTensorType type);

  ImplicitLocOpBuilder &builder;
  SizeAnalysis &sizes;
  DenseMap<Value, Value> tensors;
  /// The shapes that `add` and `createEmpty` were given.
  DenseMap<Value, Shape> shapes;
};

} // namespace mlir::tazza

#endif // TAZZA_FUSION_MEMORY_H
