//===- ControlFlowOps.cpp - Branches, loops and batches -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Segments.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

/// Appends the type of a row of each of `tensors`, which must have `count`.
static LogicalResult requireRows(ShapeRule &rule, ValueRange tensors,
                                 Size count, SmallVectorImpl<Type> &types) {
  for (Value tensor : tensors) {
    Shape shape = rule.getShape(tensor);
    if (shape.empty())
      return rule.fail({"cannot take the rows of a tensor of rank 0"});
    rule.requireEqual(shape.front(), count,
                      {"needs {} rows, not shape {}", count, shape});
    auto type = cast<RankedTensorType>(tensor.getType());
    types.push_back(type.clone(type.getShape().drop_front()));
  }
  return success();
}

static void addStacked(ShapeRule &rule, Size count, ValueRange rows) {
  for (Value row : rows) {
    Shape shape = rule.getShape(row);
    shape.insert(shape.begin(), count);
    rule.requireValid(shape);
    rule.addResult(shape, getDType(row));
  }
}

static LogicalResult addCarries(ShapeRule &rule, ValueRange inits,
                                ValueRange next) {
  if (inits.size() != next.size())
    return rule.fail({"has {} carries, but its body yields {}",
                      std::ssize(inits), std::ssize(next)});
  if (failed(requireAlike(rule, inits, next,
                          "has a body that changes carry {} from {} to {}")))
    return failure();
  for (Value init : inits)
    rule.addResult(rule.getShape(init), getDType(init));
  return success();
}

/// A length that is a constant gives the results static types.
static Size getCount(ShapeRule &rule, Value count) {
  Size size = rule.getSize(count);
  if (!size.isKnown() && Size(count).getConstant())
    size = count;
  rule.require(rule.lessEqual(0, size), {"cannot repeat {} times", size});
  return size;
}

LogicalResult CondOp::inferShapes(ShapeRule &rule, Adaptor op) {
  FailureOr<ValueRange> onTrue =
      requireSubprogram(rule, op.getRegions(), 0, {}, "branch");
  FailureOr<ValueRange> onFalse =
      requireSubprogram(rule, op.getRegions(), 1, {}, "branch");
  if (failed(onTrue) || failed(onFalse))
    return failure();
  if (onTrue->size() != onFalse->size())
    return rule.fail({"has branches that yield {} and {} tensors",
                      std::ssize(*onTrue), std::ssize(*onFalse)});
  if (failed(requireAlike(rule, *onTrue, *onFalse,
                          "has branches that differ in result {}: {} and {}")))
    return failure();
  for (Value value : *onTrue) {
    Shape shape = rule.getShape(value);
    rule.requireValid(shape);
    rule.addResult(shape, getDType(value));
  }
  return success();
}

LogicalResult WhileLoopOp::inferShapes(ShapeRule &rule, Adaptor op) {
  TypeRange types = op.getInits();
  FailureOr<ValueRange> goesOn =
      requireSubprogram(rule, op.getRegions(), 0, types, "condition");
  FailureOr<ValueRange> next =
      requireSubprogram(rule, op.getRegions(), 1, types, "body");
  if (failed(goesOn) || failed(next))
    return failure();
  if (goesOn->size() != 1 || getRank(goesOn->front()) != 0 ||
      !getDType(goesOn->front()).isInteger(1))
    return rule.fail({"needs a condition that yields one tensor<i1>"});
  return addCarries(rule, op.getInits(), *next);
}

LogicalResult ForiLoopOp::inferShapes(ShapeRule &rule, Adaptor op) {
  if (failed(requireSingleOperands(rule, op, 1)))
    return failure();
  Size length = getCount(rule, op.getLength());
  SmallVector<Type> types{op.getLength().getType()};
  llvm::append_range(types, op.getInits().getTypes());
  if (failed(requireRows(rule, op.getSequences(), length, types)))
    return failure();
  FailureOr<ValueRange> yielded =
      requireSubprogram(rule, op.getRegions(), 0, types, "body");
  size_t numCarries = op.getInits().size();
  if (failed(yielded) ||
      failed(addCarries(rule, op.getInits(), yielded->take_front(numCarries))))
    return failure();
  addStacked(rule, length, yielded->drop_front(numCarries));
  return success();
}

LogicalResult VmapOp::inferShapes(ShapeRule &rule, Adaptor op) {
  Size size = getCount(rule, op.getSize());
  Builder builder(op.getSize().getContext());
  SmallVector<Type> types{RankedTensorType::get({}, builder.getI64Type())};
  if (failed(requireRows(rule, op.getInputs(), size, types)))
    return failure();
  FailureOr<ValueRange> yielded =
      requireSubprogram(rule, op.getRegions(), 0, types, "body");
  if (failed(yielded))
    return failure();
  for (int64_t position : op.getShared())
    if (position < 0 || position >= std::ssize(*yielded))
      return rule.fail({"has no result {} to share", position});
  for (auto [position, row] : llvm::enumerate(*yielded)) {
    if (llvm::is_contained(op.getShared(), static_cast<int64_t>(position)))
      rule.addResult(rule.getShape(row), getDType(row));
    else
      addStacked(rule, size, row);
  }
  return success();
}

LogicalResult YieldOp::verify() {
  Operation *parent = (*this)->getParentOp();
  // A front end builds a region ahead of its op.
  if (!parent || parent->hasTrait<HasSubprograms>() ||
      isa<RaggedKernelOp, ScatterKernelOp>(parent))
    return success();
  return emitOpError("cannot end a '") << parent->getName() << "'";
}
