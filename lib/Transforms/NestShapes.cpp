//===- NestShapes.cpp - What a nest requires of sizes ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/NestShapes.h"

using namespace mlir;
using namespace mlir::tazza;

/// Unlike those of `SizeBuilder`, these divisions take a negative `lhs`.
static Size apply(ImplicitLocOpBuilder &b, AffineExprKind kind, Size lhs,
                  Size rhs) {
  SizeBuilder math(b);
  switch (kind) {
  case AffineExprKind::Add:
    return math.add(lhs, rhs);
  case AffineExprKind::Mul:
    return math.mul(lhs, rhs);
  case AffineExprKind::Mod:
    return math.sub(
        lhs, math.mul(apply(b, AffineExprKind::FloorDiv, lhs, rhs), rhs));
  case AffineExprKind::CeilDiv:
    lhs = math.add(lhs, math.sub(rhs, 1));
    [[fallthrough]];
  default:
    return b.createOrFold<arith::FloorDivSIOp>(math.materialize(lhs),
                                               math.materialize(rhs));
  }
}

Size tazza::evaluateIndex(ImplicitLocOpBuilder &b, AffineExpr index,
                          ArrayRef<Size> point) {
  if (auto dim = dyn_cast<AffineDimExpr>(index))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(index);
  Size lhs = evaluateIndex(b, binary.getLHS(), point);
  return apply(b, index.getKind(), lhs,
               evaluateIndex(b, binary.getRHS(), point));
}

namespace {
struct IndexRange {
  Size least, most;
};
} // namespace

/// Exact for a sum of multiples of the loops' indices, and otherwise no less.
static IndexRange findRange(ImplicitLocOpBuilder &b, AffineExpr index,
                            ArrayRef<Size> extents) {
  SizeBuilder math(b);
  if (auto dim = dyn_cast<AffineDimExpr>(index))
    return {0, math.sub(extents[dim.getPosition()], 1)};
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return {constant.getValue(), constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(index);
  AffineExprKind kind = index.getKind();
  IndexRange lhs = findRange(b, binary.getLHS(), extents);
  IndexRange rhs = findRange(b, binary.getRHS(), extents);
  if (kind == AffineExprKind::Mod) {
    Size last = math.sub(rhs.most, 1), isSigned = math.less(lhs.least, 0);
    return {0, math.select(isSigned, last, math.min(lhs.most, last))};
  }
  if (kind == AffineExprKind::Mul && rhs.most.getStatic() < 0)
    std::swap(lhs.least, lhs.most);
  return {apply(b, kind, lhs.least, rhs.least),
          apply(b, kind, lhs.most, rhs.most)};
}

static bool hasValidFactors(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return !isa<AffineSymbolExpr>(index);
  if (index.getKind() == AffineExprKind::Add)
    return hasValidFactors(binary.getLHS()) && hasValidFactors(binary.getRHS());
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return factor &&
         (index.getKind() == AffineExprKind::Mul || factor.getValue() > 0) &&
         hasValidFactors(binary.getLHS());
}

/// No step in computing `index` exceeds the longest loop by more than this
/// factor.
static double findGain(AffineExpr index) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return std::abs(static_cast<double>(constant.getValue()));
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return 1;
  double lhs = findGain(binary.getLHS()), rhs = findGain(binary.getRHS());
  if (index.getKind() == AffineExprKind::Mul)
    return lhs * rhs;
  return index.getKind() == AffineExprKind::Add ? lhs + rhs
                                                : std::max(lhs, rhs);
}

Shape tazza::requireNestShapes(ShapeRule &rule, ImplicitLocOpBuilder &b,
                               linalg::LinalgOp nest) {
  struct Axis {
    AffineExpr index;
    Size size;
    int64_t operand, number;
  };
  SmallVector<Axis> computed;
  Shape extents(nest.getNumLoops());
  SmallVector<AffineMap> maps = nest.getIndexingMapsArray();
  for (auto [position, operand] : llvm::enumerate(nest->getOperands())) {
    if (!isa<TensorType>(operand.getType()))
      continue;
    for (auto [number, index, size] :
         llvm::enumerate(maps[position].getResults(), rule.getShape(operand))) {
      Axis axis{index, size, int64_t(position), int64_t(number)};
      if (auto dim = dyn_cast<AffineDimExpr>(index)) {
        Size &extent = extents[dim.getPosition()];
        if (extent.isKnown() && extent != size)
          size = rule.requireEqual(
              extent, size,
              {"has a loop of {} steps, but axis {} of operand {} has size {}",
               extent, axis.number, axis.operand, size});
        extent = size;
      } else if (index != 0 || !size.is(1)) {
        computed.push_back(axis);
      }
    }
  }
  if (computed.empty())
    return extents;

  Size isEmpty = 0;
  for (Size extent : extents)
    isEmpty = rule.either(isEmpty, rule.equal(extent, 0));
  for (const Axis &axis : computed) {
    if (!hasValidFactors(axis.index)) {
      (void)rule.fail({"needs constant factors and positive divisors in the "
                       "map of operand {}",
                       axis.operand});
      break;
    }
    // The range is found in 64 bits, and must not wrap back into the operand.
    double gain = std::max(findGain(axis.index), 1.0);
    auto longest = static_cast<int64_t>(0x1p62 / gain);
    for (auto [dim, extent] : llvm::enumerate(extents))
      if (axis.index.isFunctionOfDim(dim))
        rule.require(rule.either(isEmpty, rule.lessEqual(extent, longest)),
                     {"overflows 64 bits in the map of operand {}, over a loop "
                      "of {} steps",
                      axis.operand, extent});
    auto [least, most] = findRange(b, axis.index, extents);
    Size fits = rule.both(rule.lessEqual(0, least), rule.less(most, axis.size));
    rule.require(
        rule.either(isEmpty, fits),
        {"indexes axis {} of operand {} from {} to {}, but it has size {}",
         axis.number, axis.operand, least, most, axis.size});
  }
  return extents;
}
