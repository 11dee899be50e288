//===- Composer.h - Writes formulas in primitives ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_COMPOSER_H
#define TAZZA_DIALECT_COMPOSER_H

#include "tazza/Dialect/ShapeRule.h"

namespace mlir::tazza {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The element type of a tensor.
Type getDType(Value tensor);
int64_t getRank(Value tensor);
bool isHalf(Type dtype);

/// The axes below `rank` that are not among `axes`.
SmallVector<int64_t> getOtherAxes(int64_t rank, ArrayRef<int64_t> axes);

/// Builds primitives tersely, for decompositions. Unlike the ops themselves,
/// its pointwise functions broadcast numbers and tensors of rank 0.
class Composer : public SizeBuilder {
public:
  /// A tensor, or a number that takes the element type of the tensor beside it.
  struct Operand {
    Operand(Value tensor) : tensor(tensor) {}
    Operand(double number) : number(number) {}

    Value tensor;
    double number = 0;
  };

  explicit Composer(ImplicitLocOpBuilder &builder) : SizeBuilder(builder) {}

  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Shape getShape(Value tensor);

  /// Builds an op of one result, whose type it infers.
  template <typename OpTy, typename... Args>
  Value create(Args &&...args) {
    // MLIR's own inference would abort on sizes that turn out to disagree.
    Type unknown = builder->getNoneType();
    return inferType(OpTy::create(*builder, TypeRange(unknown),
                                  std::forward<Args>(args)...));
  }

  /// Whether an op that was built breaks its rule. That has been reported.
  bool hasFailed() const { return failed; }

  /// Builds a pointwise op whose operands share an element type.
  template <typename OpTy, typename... Operands>
  Value apply(Operands... operands) {
    return create<OpTy>(ValueRange(conform({Operand(operands)...})));
  }

  Value scalar(double number, Type dtype);
  Value fromSize(Size size);
  Size toSize(Value scalar);
  /// A bool of rank 0, as a condition for `check`.
  Size toCondition(Value scalar);
  /// Adds a run-time check, in the name of the op that is being decomposed.
  void check(Operation *op, Size condition, const Message &message);
  Value iota(ArrayRef<Size> shape);

  Value cast(Value tensor, Type dtype);
  /// Casts a half type to float32, and leaves the others.
  Value widen(Value tensor);
  /// Casts integers to i64, saturating.
  Value toInt64(Value tensor);
  Value compare(Predicate predicate, Operand lhs, Operand rhs);
  /// Where `x` is the `extremum` that was found of it, as every NaN is.
  Value isChosen(Value x, Value extremum);
  Value where(Value condition, Operand onTrue, Operand onFalse);

  Value broadcast(Value tensor, ArrayRef<int64_t> axes, ArrayRef<Size> shape);
  Value broadcastLike(Value tensor, ArrayRef<int64_t> axes, Value like);
  Value reshape(Value tensor, ArrayRef<Size> shape);
  Value slice(Value tensor, ArrayRef<Size> offsets, ArrayRef<Size> sizes,
              ArrayRef<int64_t> steps = {});
  Value padWithZeros(Value tensor, ArrayRef<Size> low, ArrayRef<Size> high);
  /// Zeros of `shape`, of which `tensor` is the slice at `offsets` and `steps`.
  Value spread(Value tensor, ArrayRef<Size> offsets, ArrayRef<int64_t> steps,
               ArrayRef<Size> shape);
  Value transpose(Value tensor, ArrayRef<int64_t> permutation);
  Value windows(Value tensor, ArrayRef<int64_t> axes, ArrayRef<Size> counts,
                ArrayRef<Size> window, ArrayRef<int64_t> strides,
                ArrayRef<int64_t> dilations);
  Value overlapAdd(Value windows, ArrayRef<int64_t> axes, ArrayRef<Size> sizes,
                   ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations);
  /// Labels are any numbers. Those that the result lacks are summed over.
  Value contract(Value lhs, ArrayRef<int64_t> lhsLabels, Value rhs,
                 ArrayRef<int64_t> rhsLabels, ArrayRef<int64_t> resultLabels,
                 Value mask = {});
  Value reduce(Combiner combiner, Value tensor, ArrayRef<int64_t> axes);
  Value reduceAll(Combiner combiner, Value tensor);
  /// Repeats a reduction along `axes` to the shape of `like`.
  Value unreduce(Value reduced, ArrayRef<int64_t> axes, Value like);

private:
  /// Gives the operands one shape: that of `like`, or else of the first that is
  /// not of rank 0.
  SmallVector<Value> conform(ArrayRef<Operand> operands, Value like = {});
  Value inferType(Operation *op);

  bool failed = false;
};

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_COMPOSER_H
