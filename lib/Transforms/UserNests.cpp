//===- UserNests.cpp - Linalg's ops in a user's program -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/UserNests.h"

#include "Support/ABI.h"
#include "Transforms/Decompose.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Regions.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isLinalgNest(Operation *op) {
  return isa<linalg::LinalgOp>(op) &&
         isa<linalg::LinalgDialect>(op->getDialect());
}

static bool isAllowedInBody(Operation *op) {
  if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
    return cast->getNumOperands() == 1 && cast->getNumResults() == 1 &&
           cast.getType(0).isInteger() &&
           cast.getOperand(0).getType().isInteger(
               cast.getType(0).getIntOrFloatBitWidth());
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    return axis && *axis >= 0 && *axis < getRank(dim.getSource());
  }
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    return !narrowing.getRoundingmode();
  if (isa_and_present<arith::ArithDialect>(op->getDialect()))
    return op->getNumResults() == 1 &&
           !isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
  return isa<linalg::IndexOp, linalg::YieldOp, scf::IfOp, scf::YieldOp,
             tensor::ExtractOp, math::AbsFOp, math::AbsIOp, math::CeilOp,
             math::CopySignOp, math::CosOp, math::ErfOp, math::ExpM1Op,
             math::ExpOp, math::FloorOp, math::FmaOp, math::IPowIOp,
             math::Log1pOp, math::LogOp, math::PowFOp, math::RoundEvenOp,
             math::RsqrtOp, math::SinOp, math::SqrtOp, math::TanhOp>(op);
}

LogicalResult tazza::verifyUserBody(linalg::LinalgOp nest) {
  if (nest.getNumLoops() > kMaxRank)
    return nest->emitOpError("has ")
           << nest.getNumLoops() << " loops, but the limit is " << kMaxRank;
  WalkResult found =
      nest.getBlock()->walk<WalkOrder::PreOrder>([](Operation *op) {
        if (!isAllowedInBody(op))
          return WalkResult(op->emitOpError(
              "cannot be part of a nest, which holds scalar arithmetic, "
              "'scf.if', 'tensor.extract' and the common functions of 'math'"));
        for (Type type : op->getResultTypes())
          if (!type.isIndex() && !getABIDType(type))
            return WalkResult(
                op->emitOpError("needs one of Tazza's element types, not ")
                << type);
        return WalkResult::advance();
      });
  return failure(found.wasInterrupted());
}

linalg::GenericOp tazza::generalize(linalg::LinalgOp nest) {
  if (auto generic = dyn_cast<linalg::GenericOp>(*nest))
    return generic;
  IRRewriter rewriter(nest);
  auto generic = linalg::GenericOp::create(
      rewriter, nest.getLoc(), nest->getResultTypes(), nest.getDpsInputs(),
      nest.getDpsInits(), nest.getIndexingMapsArray(),
      nest.getIteratorTypesArray());
  generic.getRegion().takeBody(nest->getRegion(0));
  // The body of a `linalg.map` may have no argument for its output.
  Block *body = generic.getBody();
  for (Value operand :
       generic->getOperands().drop_front(body->getNumArguments()))
    body->addArgument(getElementTypeOrSelf(operand), nest.getLoc());
  rewriter.replaceOp(nest, generic);
  return generic;
}

/// The one value of a tensor that is empty, or filled with a constant.
static Attribute getSplatElement(Operation *op) {
  if (auto empty = dyn_cast<tensor::EmptyOp>(op))
    return Builder(op).getZeroAttr(getDType(empty));
  auto fill = dyn_cast<linalg::FillOp>(op);
  Attribute element;
  if (fill && fill.value().getType() == getDType(fill.output()))
    matchPattern(fill.value(), m_Constant(&element));
  return element;
}

static LogicalResult adoptNestsIn(Block &program) {
  for (Operation &op : llvm::make_early_inc_range(program)) {
    Attribute element = getSplatElement(&op);
    if (!element) {
      if (isLinalgNest(&op))
        generalize(cast<linalg::LinalgOp>(op));
      continue;
    }
    ImplicitLocOpBuilder b(op.getLoc(), &op);
    Composer c(b);
    auto empty = dyn_cast<tensor::EmptyOp>(op);
    Shape shape = empty ? getMixedSizes(empty.getType().getShape(),
                                        empty.getDynamicSizes())
                        : c.getShape(cast<linalg::FillOp>(op).output());
    auto type = RankedTensorType::get({}, getDType(op.getResult(0)));
    Value scalar = ConstantOp::create(b, DenseElementsAttr::get(type, element));
    Value splat = c.broadcast(scalar, {}, shape);
    if (c.hasFailed())
      return failure();
    replaceWithCompatible(&op, splat, b);
  }
  return success();
}

LogicalResult tazza::adoptUserNests(func::FuncOp function) {
  bool isAdopted = true;
  walkPrograms(function.front(), [&](Block &program) {
    isAdopted = isAdopted && succeeded(adoptNestsIn(program));
  });
  return success(isAdopted);
}
