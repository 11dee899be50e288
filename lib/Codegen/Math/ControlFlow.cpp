//===- ControlFlow.cpp - Branches and loops in formulas -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/ControlFlow.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

// Each op is in place before its body is emitted, since constants must find
// their way from there to the function. That rules out the builders' callbacks.

namespace mlir::tazza::expansion {

static SmallVector<Value> read(Variables variables) {
  return llvm::map_to_vector(
      variables, [](const Expr *variable) { return variable->getValue(); });
}

static void assign(Variables variables, ValueRange values) {
  for (auto [variable, value] : llvm::zip_equal(variables, values))
    *variable = variable->wrap(value);
}

static Value anyLane(Expr condition) {
  Value lanes = condition.getValue();
  if (!isa<VectorType>(lanes.getType()))
    return lanes;
  return vector::ReductionOp::create(condition.getBuilder(),
                                     vector::CombiningKind::OR, lanes);
}

void ifAnyLane(Expr condition, Variables variables, function_ref<void()> body) {
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  SmallVector<Value> initial = read(variables);
  auto branch = scf::IfOp::create(builder, ValueRange(initial).getTypes(),
                                  anyLane(condition), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
  scf::YieldOp::create(builder, read(variables));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, initial);
  assign(variables, branch.getResults());
}

void repeatWhileAnyLane(Variables variables, function_ref<Expr()> body) {
  ImplicitLocOpBuilder &builder = variables.front()->getBuilder();
  SmallVector<Value> initial = read(variables);
  auto loop = scf::WhileOp::create(builder, ValueRange(initial).getTypes(),
                                   initial, /*beforeBuilder=*/nullptr,
                                   /*afterBuilder=*/nullptr);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBeforeBody());
  assign(variables, loop.getBeforeArguments());
  Value again = anyLane(body());
  scf::ConditionOp::create(builder, again, read(variables));
  builder.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(builder, loop.getAfterArguments());
  assign(variables, loop.getResults());
}

void forEachLane(Expr input, Variables variables,
                 function_ref<void(Expr lane)> body) {
  auto type = dyn_cast<VectorType>(input.getValue().getType());
  if (!type) {
    body(input);
    return;
  }

  ImplicitLocOpBuilder &builder = input.getBuilder();
  Value first = arith::ConstantIndexOp::create(builder, 0);
  Value end = arith::ConstantIndexOp::create(builder, type.getNumElements());
  Value step = arith::ConstantIndexOp::create(builder, 1);
  auto loop = scf::ForOp::create(builder, first, end, step, read(variables));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());

  Value index = loop.getInductionVar();
  ValueRange vectors = loop.getRegionIterArgs();
  auto extract = [&](Value vector) -> Value {
    return vector::ExtractOp::create(builder, vector, index);
  };
  assign(variables, llvm::map_to_vector(vectors, extract));
  body(input.wrap(extract(input.getValue())));

  SmallVector<Value> results = read(variables);
  for (auto [result, vector] : llvm::zip_equal(results, vectors))
    result = vector::InsertOp::create(builder, result, vector, index);
  scf::YieldOp::create(builder, results);
  assign(variables, loop.getResults());
}

} // namespace mlir::tazza::expansion
