//===- Costs.cpp - What an op costs for one element -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Costs.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Interfaces/CastInterfaces.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

/// A primitive stands with the scalar ops that it becomes.
Cost tazza::getCost(Operation *op) {
  if (isa<DivideOp, SqrtOp, arith::DivFOp, math::SqrtOp>(op))
    return {8, 10};
  if (isa<ErfOp, ExpOp, Expm1Op, Log1pOp, LogOp, TanhOp, TanhSlopeOp,
          math::ErfOp, math::ExpOp, math::ExpM1Op, math::Log1pOp, math::LogOp,
          math::TanhOp, SechSquaredOp>(op))
    return {25, 30};
  if (isa<CosOp, SinOp, math::CosOp, math::SinOp>(op))
    return {25, 200};
  if (isa<FloorDivideOp, FmodOp, RemainderOp, arith::DivSIOp, arith::RemFOp,
          RandomBitsOp, PhiloxOp, math::IPowIOp>(op))
    return {30, 30};
  if (isa<PowerOp, math::PowFOp>(op))
    return {60, 200};
  return {1, 1};
}

Cost tazza::sumCosts(Region &body) {
  Cost total;
  body.walk([&](Operation *op) {
    Cost cost = getCost(op);
    total.time += cost.time;
    total.code += cost.code;
  });
  return total;
}

static bool isArithmetic(Operation *op) {
  auto isElement = [](Type type) { return type.isIntOrFloat(); };
  return op->getNumResults() > 0 && op->getNumRegions() == 0 &&
         isMemoryEffectFree(op) && !isa<CastOpInterface>(op) &&
         llvm::any_of(op->getOperandTypes(), isElement);
}

int64_t tazza::countArithmetic(Region &body) {
  int64_t count = 0;
  body.walk([&](Operation *op) { count += isArithmetic(op); });
  return count;
}
