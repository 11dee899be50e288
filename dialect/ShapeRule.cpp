//===- ShapeRule.cpp - What an op requires of sizes -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/ShapeRule.h"

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// Fills in the message. Sizes that are values go to `values` and stay as `{}`,
/// or, without it, are shown as `?`.
static std::string render(const Message &message,
                          SmallVectorImpl<Value> *values) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printSize = [&](Size size) {
    if (size.getConstant()) {
      os << size.getStatic();
    } else if (values) {
      os << "{}";
      values->push_back(size.getValue());
    } else {
      os << "?";
    }
  };

  StringRef rest = message.text;
  for (const Message::Part &part : message.parts) {
    auto [before, after] = rest.split("{}");
    os << before;
    rest = after;
    if (const auto *size = std::get_if<Size>(&part)) {
      printSize(*size);
    } else if (const auto *shape = std::get_if<Shape>(&part)) {
      os << "[";
      llvm::interleaveComma(*shape, os, printSize);
      os << "]";
    } else if (const auto *type = std::get_if<Type>(&part)) {
      os << *type;
    } else {
      os << std::get<StringRef>(part);
    }
  }
  os << rest;
  return text;
}

std::optional<ErrorKind> tazza::getErrorKind(Diagnostic &diagnostic) {
  for (const DiagnosticArgument &argument : diagnostic.getMetadata())
    if (argument.getKind() ==
        DiagnosticArgument::DiagnosticArgumentKind::Attribute)
      if (auto kind = dyn_cast<ErrorKindAttr>(argument.getAsAttribute()))
        return kind.getValue();
  return std::nullopt;
}

Shape ShapeRule::getShape(Value tensor) {
  if (builder)
    return Composer(*builder).getShape(tensor);
  return getMixedSizes(cast<ShapedType>(tensor.getType()).getShape(), {});
}

Size ShapeRule::getSize(Value index) { return builder ? Size(index) : Size(); }

Shape ShapeRule::getSizes(ArrayRef<int64_t> staticSizes,
                          ValueRange dynamicSizes) {
  int64_t expected = llvm::count_if(staticSizes, ShapedType::isDynamic);
  auto found = static_cast<int64_t>(dynamicSizes.size());
  if (expected != found) {
    (void)fail(
        {"has {} dynamic sizes but {} values for them", expected, found});
    return getMixedSizes(staticSizes, {});
  }
  auto next = dynamicSizes.begin();
  return llvm::map_to_vector<4>(staticSizes, [&](int64_t size) {
    return ShapedType::isDynamic(size) ? getSize(*next++) : Size(size);
  });
}

LogicalResult ShapeRule::fail(const Message &message) {
  if (std::exchange(failed, true))
    return failure();
  InFlightDiagnostic error = emitError(location);
  error << "'" << opName << "' op " << render(message, /*values=*/nullptr);
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(
      ErrorKindAttr::get(location.getContext(), message.kind));
  return error;
}

void ShapeRule::require(Size condition, const Message &message) {
  if (condition.is(0))
    (void)fail(message);
  else if (condition.getValue() && !failed)
    addCheck(condition.getValue(), message);
}

void ShapeRule::addCheck(Value condition, const Message &message) {
  buildCheck(*builder, opName, condition, message);
}

void tazza::buildCheck(ImplicitLocOpBuilder &builder, StringRef opName,
                       Value condition, const Message &message) {
  SmallVector<Value> values;
  std::string text = ("'" + opName + "' op ").str() + render(message, &values);
  CheckOp::create(builder, condition, message.kind, text, values);
}

Size ShapeRule::requireEqual(Size lhs, Size rhs, const Message &message) {
  return requireEqual(ArrayRef(lhs), ArrayRef(rhs), message).front();
}

Shape ShapeRule::requireEqual(ArrayRef<Size> lhs, ArrayRef<Size> rhs,
                              const Message &message) {
  Shape merged(lhs);
  Size allEqual = lhs.size() == rhs.size();
  for (auto [left, right] : llvm::zip(lhs, rhs))
    allEqual = both(allEqual, equal(left, right));
  require(allEqual, message);
  if (failed)
    return merged;
  for (auto [size, other] : llvm::zip_equal(merged, rhs)) {
    unify(size, other);
    if (other.getConstant())
      size = other;
  }
  return merged;
}

Shape ShapeRule::requireSameShape(ValueRange tensors) {
  Shape shape = getShape(tensors.front());
  for (Value tensor : tensors.drop_front()) {
    Shape other = getShape(tensor);
    shape = requireEqual(shape, other,
                         {"has operands of shapes {} and {}", shape, other});
  }
  return shape;
}

Type ShapeRule::requireSameDType(ValueRange tensors) {
  Type dtype = getElementTypeOrSelf(tensors.front());
  for (Value tensor : tensors.drop_front()) {
    Type other = getElementTypeOrSelf(tensor);
    require(other == dtype,
            Message("has operands of element types {} and {}", dtype, other)
                .as(ErrorKind::Type));
  }
  return dtype;
}

void ShapeRule::requireScalar(Value tensor, StringRef name) {
  Shape shape = getShape(tensor);
  require(shape.empty(), {"needs a {} of rank 0, not shape {}", name, shape});
}

void ShapeRule::requireValid(ArrayRef<Size> shape) {
  Size nonNegative = 1;
  for (Size size : shape)
    nonNegative = both(nonNegative, lessEqual(0, size));
  require(nonNegative, {"cannot make a negative size: {}", Shape(shape)});

  // As in NumPy, an empty axis does not excuse the others. The product is taken
  // in floating point, where it cannot wrap.
  double staticCount = 1;
  for (Size size : shape)
    staticCount *= static_cast<double>(std::max<int64_t>(size.getStatic(), 1));
  Size fits = staticCount <= kMaxElements;
  SmallVector<Value> dynamicSizes = getDynamicSizes(shape);
  if (fits.is(1) && !dynamicSizes.empty()) {
    FloatType f64 = builder->getF64Type();
    auto constant = [&](double value) -> Value {
      return arith::ConstantFloatOp::create(*builder, f64, APFloat(value));
    };
    Value count = constant(staticCount);
    for (Value size : dynamicSizes) {
      Value factor = arith::IndexCastOp::create(*builder, builder->getI64Type(),
                                                materialize(max(size, 1)));
      factor = arith::SIToFPOp::create(*builder, f64, factor);
      count = arith::MulFOp::create(*builder, count, factor);
    }
    fits = Size(arith::CmpFOp::create(*builder, arith::CmpFPredicate::OLE,
                                      count, constant(kMaxElements)));
  }
  require(fits, {"cannot make shape {}: too many elements", Shape(shape)});
}

LogicalResult ShapeRule::requireAxes(ArrayRef<int64_t> axes, int64_t rank) {
  int64_t previous = -1;
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= rank)
      return fail(Message("has axis {}, out of range for rank {}", axis, rank)
                      .as(ErrorKind::Index));
    if (axis <= previous)
      return fail({"needs ascending, distinct axes, not {}", Shape(axes)});
    previous = axis;
  }
  return success();
}

FailureOr<int64_t> ShapeRule::resolveAxis(int64_t axis, int64_t rank) {
  if (axis < 0 && axis >= -rank)
    axis += rank;
  if (mlir::failed(requireAxes(axis, rank)))
    return failure();
  return axis;
}

void ShapeRule::addResult(ArrayRef<Size> shape, Type dtype) {
  results.push_back({Shape(shape), dtype});
}

LogicalResult ShapeRule::inferPointwise(ValueRange operands, Type resultDType) {
  Type dtype = requireSameDType(operands);
  addResult(requireSameShape(operands), resultDType ? resultDType : dtype);
  return success();
}

LogicalResult ShapeRule::inferReduced(Value input, ArrayRef<int64_t> axes,
                                      Type dtype) {
  Shape shape = getShape(input);
  if (mlir::failed(requireAxes(axes, shape.size())))
    return failure();
  addResult(selectAxes(shape, getOtherAxes(shape.size(), axes)), dtype);
  return success();
}

bool tazza::areCompatibleTensorTypes(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type left, Type right) {
    return getElementTypeOrSelf(left) == getElementTypeOrSelf(right) &&
           succeeded(verifyCompatibleShape(left, right));
  });
}

LogicalResult
tazza::detail::inferTypes(Location location, StringRef opName,
                          ValueRange operands,
                          function_ref<LogicalResult(ShapeRule &)> infer,
                          SmallVectorImpl<Type> &types) {
  ShapeRule rule(location, opName);
  auto requireRank = [&](size_t rank) {
    rule.require(rank <= kMaxRank, {"has rank {}, but the limit is {}",
                                    static_cast<int64_t>(rank), kMaxRank});
  };
  for (Type type : operands.getTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      requireRank(tensor.getRank());
  if (failed(infer(rule)))
    return failure();
  for (const ShapeRule::Result &result : rule.getResults())
    requireRank(result.shape.size());
  if (rule.hasFailed())
    return failure();
  for (const ShapeRule::Result &result : rule.getResults())
    types.push_back(result.getType());
  return success();
}
