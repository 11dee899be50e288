//===- ShapeRule.h - What an op requires of sizes ---------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SHAPERULE_H
#define TAZZA_DIALECT_SHAPERULE_H

#include "tazza/Dialect/Size.h"

#include "tazza/Dialect/Enums.h.inc"

#include <string>
#include <variant>

namespace mlir::tazza {

inline constexpr int64_t kMaxRank = 16;

/// Small enough that byte sizes, and sums of a few sizes, cannot overflow.
inline constexpr int64_t kMaxElements = int64_t(1) << 59;

/// Why a requirement failed. Each `{}` in the text stands for the next part.
struct Message {
  using Part = std::variant<Size, Shape, StringRef, Type>;

  template <typename... Parts>
  Message(StringRef text, const Parts &...parts)
      : text(text), parts{Part(parts)...} {}

  Message &&as(ErrorKind newKind) && {
    kind = newKind;
    return std::move(*this);
  }

  StringRef text;
  SmallVector<Part, 4> parts;
  ErrorKind kind = ErrorKind::Value;
};

/// Builds the `tazza.check` for a requirement of the op named `opName`.
void buildCheck(ImplicitLocOpBuilder &builder, StringRef opName,
                Value condition, const Message &message);

/// The kind of the first error that a rule reported in `diagnostic`, if any.
std::optional<ErrorKind> getErrorKind(Diagnostic &diagnostic);

/// What an op's `inferShapes` is written against. Given only a location, it
/// works on types: what is false is an error, and what is unknown passes. Given
/// a builder, it works on values, and what is unknown becomes a `tazza.check`.
///
/// Only the first failure is reported, and a rule may carry on after one.
class ShapeRule : public SizeBuilder {
public:
  struct Result {
    Type getType() const {
      return RankedTensorType::get(getStaticSizes(shape), dtype);
    }

    Shape shape;
    Type dtype;
  };

  ShapeRule(Location location, StringRef opName)
      : location(location), opName(opName) {}
  ShapeRule(ImplicitLocOpBuilder &builder, StringRef opName)
      : SizeBuilder(builder), location(builder.getLoc()), opName(opName) {}
  virtual ~ShapeRule() = default;

  virtual Shape getShape(Value tensor);
  virtual Size getSize(Value index);

  /// The sizes that an op lists as attribute and operands.
  Shape getSizes(ArrayRef<int64_t> staticSizes, ValueRange dynamicSizes);

  /// Reports a failure outright.
  LogicalResult fail(const Message &message);

  void require(Size condition, const Message &message);

  /// Returns the better known of the two.
  Size requireEqual(Size lhs, Size rhs, const Message &message);
  Shape requireEqual(ArrayRef<Size> lhs, ArrayRef<Size> rhs,
                     const Message &message);
  Shape requireSameShape(ValueRange tensors);
  Type requireSameDType(ValueRange tensors);
  void requireScalar(Value tensor, StringRef name);

  /// Requires that a tensor of this shape can exist.
  virtual void requireValid(ArrayRef<Size> shape);

  /// Requires that `axes` are in range and ascend.
  LogicalResult requireAxes(ArrayRef<int64_t> axes, int64_t rank);

  /// Requires that `axis` is in range, counting from the end if negative.
  FailureOr<int64_t> resolveAxis(int64_t axis, int64_t rank);

  void addResult(ArrayRef<Size> shape, Type dtype);

  /// The whole rule of an op whose operands agree in shape and element type.
  LogicalResult inferPointwise(ValueRange operands, Type resultDType = {});

  /// The whole rule of an op that removes `axes`.
  LogicalResult inferReduced(Value input, ArrayRef<int64_t> axes, Type dtype);

  /// The whole rule of an op that lists its result's sizes.
  template <typename Adaptor>
  LogicalResult inferListed(Adaptor op, Type dtype) {
    Shape shape = getSizes(op.getStaticSizes(), op.getSizes());
    requireValid(shape);
    addResult(shape, dtype);
    return success();
  }

  bool hasFailed() const { return failed; }
  ArrayRef<Result> getResults() const { return results; }

protected:
  /// Called for a condition that only the running program can decide.
  virtual void addCheck(Value condition, const Message &message);

  /// Called once two sizes are required to be equal.
  virtual void unify(Size lhs, Size rhs) {}

private:
  Location location;
  StringRef opName;
  SmallVector<Result, 2> results;
  bool failed = false;
};

/// Whether the types pair up as tensors that may hold the same value.
bool areCompatibleTensorTypes(TypeRange lhs, TypeRange rhs);

namespace detail {
LogicalResult inferTypes(Location location, StringRef opName,
                         ValueRange operands,
                         function_ref<LogicalResult(ShapeRule &)> infer,
                         SmallVectorImpl<Type> &types);
} // namespace detail

template <typename OpTy>
LogicalResult inferTypesByShapeRule(Location location,
                                    typename OpTy::Adaptor adaptor,
                                    SmallVectorImpl<Type> &types) {
  // Builders and the parser infer types before the op has been verified.
  if (failed(adaptor.verify(location)))
    return failure();
  return detail::inferTypes(
      location, OpTy::getOperationName(), adaptor.getOperands(),
      [&](ShapeRule &rule) { return OpTy::inferShapes(rule, adaptor); }, types);
}

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_SHAPERULE_H
