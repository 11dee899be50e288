//===- Decompose.cpp - Replaces named ops by primitives -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/Decompose.h"

#include "Transforms/InputRules.h"
#include "Transforms/Passes.h"
#include "Transforms/SizeAnalysis.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isNamedOp(Operation *op) {
  return isa<DecomposableOpInterface>(op) && !op->hasTrait<HasOwnKernel>();
}

/// Whether an op adds in a type that kernels have no sums of.
static bool accumulatesTooNarrowly(Operation *op) {
  if (!isa<ContractOp, OverlapAddOp, ReduceOp, ScanOp>(op))
    return false;
  Type dtype = getDType(op->getResult(0));
  return isHalf(dtype) || (isa<ContractOp>(op) && dtype.isInteger(1));
}

static bool accumulatesNothing(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<ReduceOp, ScanOp>([](auto op) { return op.getAxes().empty(); })
      .Default(false);
}

static Value accumulateInFloat32(Operation *op, Composer &composer) {
  Type f32 = composer.getBuilder().getF32Type();
  SmallVector<Value> operands(op->getOperands());
  for (Value &term :
       MutableArrayRef(operands).take_front(isa<ContractOp>(op) ? 2 : 1))
    term = composer.cast(term, f32);
  Type type = cast<ShapedType>(op->getResultTypes()[0]).clone(f32);
  Value wide = clone(composer.getBuilder(), op, type, operands)->getResult(0);
  return composer.cast(wide, getDType(op->getResult(0)));
}

LogicalResult tazza::buildChecks(Operation *op, ImplicitLocOpBuilder &builder) {
  ShapeRule rule(builder, op->getName().getStringRef());
  if (failed(cast<ShapeRuleOpInterface>(op).applyShapeRule(rule)) ||
      rule.hasFailed())
    return failure();
  // Once the op is gone, a wrong claim would be blamed on a cast.
  for (auto [value, result] :
       llvm::zip_equal(op->getResults(), rule.getResults()))
    requireClaimedShape(rule, value, result.shape);
  return failure(rule.hasFailed());
}

void tazza::replaceWithCompatible(Operation *op, ArrayRef<Value> values,
                                  ImplicitLocOpBuilder &builder) {
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    result.replaceAllUsesWith(
        value.getType() == result.getType()
            ? value
            : tensor::CastOp::create(builder, result.getType(), value));
  IRRewriter(builder).eraseOp(op);
}

FailureOr<Operation *> tazza::decomposeOnce(Operation *op, OpCounter &counter) {
  ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode(), &counter);
  Composer composer(builder);
  SmallVector<Value> values;
  if (auto named = dyn_cast<DecomposableOpInterface>(op)) {
    if (failed(buildChecks(op, builder)))
      return failure();
    values = named.decompose(composer);
  } else {
    values.push_back(accumulatesNothing(op)
                         ? op->getOperand(0)
                         : accumulateInFloat32(op, composer));
  }
  if (composer.hasFailed())
    return failure();
  Operation *first = op->getNextNode();
  replaceWithCompatible(op, values, builder);
  return first;
}

static LogicalResult decomposeAll(func::FuncOp function, Block &body,
                                  OpCounter &counter) {
  for (Operation *op = &body.front(); op;) {
    if (op->hasTrait<HasSubprograms>())
      for (Region &region : op->getRegions())
        if (failed(decomposeAll(function, region.front(), counter)))
          return failure();
    if (!isNamedOp(op) && !accumulatesTooNarrowly(op) &&
        !accumulatesNothing(op)) {
      op = op->getNextNode();
      continue;
    }
    FailureOr<Operation *> next = decomposeOnce(op, counter);
    if (failed(next))
      return failure();
    op = *next;
    if (counter.getCount() > kMaxPrimitivesPerFunction)
      return emitInputError(function,
                            "@" + function.getName() + " passes the limit of " +
                                Twine(kMaxPrimitivesPerFunction) +
                                " ops, with each formula written out");
  }
  return success();
}

namespace {
struct DecomposePass final : tazza::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    OpCounter counter(function.front());
    if (failed(decomposeAll(function, function.front(), counter)))
      signalPassFailure();
  }
};
} // namespace
