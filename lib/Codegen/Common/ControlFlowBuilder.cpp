//===- ControlFlowBuilder.cpp - Loops and branches on sizes ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/ControlFlowBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tazza;

ControlFlowBuilder::Values
ControlFlowBuilder::repeat(Size begin, Size length, Size step,
                           ValueRange carried,
                           function_ref<Values(Size, ValueRange)> body) {
  if (length.is(0))
    return carried;
  if (length.getConstant() &&
      length.getStatic() <= step.getConstant().value_or(1))
    return body(begin, carried);

  SmallVector<Value> bounds =
      math.materialize({begin, math.add(begin, length), step});
  auto loop =
      scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(b,
                       body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

void ControlFlowBuilder::repeat(Size begin, Size length, Size step,
                                function_ref<void(Size)> body) {
  repeat(begin, length, step, {}, [&](Size index, ValueRange) {
    body(index);
    return Values();
  });
}

ControlFlowBuilder::Values ControlFlowBuilder::repeatWhile(
    ValueRange carried,
    function_ref<std::pair<Size, Values>(ValueRange)> body) {
  auto loop = scf::WhileOp::create(
      b, carried.getTypes(), carried, /*beforeBuilder=*/nullptr,
      [](OpBuilder &inner, Location loc, ValueRange next) {
        scf::YieldOp::create(inner, loc, next);
      });
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  auto [goesOn, next] = body(loop.getBeforeArguments());
  scf::ConditionOp::create(b, math.materializeCondition(goesOn), next);
  return loop.getResults();
}

void ControlFlowBuilder::when(Size condition, function_ref<void()> body,
                              function_ref<void()> otherwise) {
  if (condition.is(1))
    return body();
  if (condition.is(0))
    return otherwise ? otherwise() : void();
  auto ifOp = scf::IfOp::create(b, condition.getValue(), bool(otherwise));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(ifOp.thenBlock());
  body();
  if (!otherwise)
    return;
  b.setInsertionPointToStart(ifOp.elseBlock());
  otherwise();
}

ControlFlowBuilder::Values
ControlFlowBuilder::choose(Size condition, function_ref<Values()> onTrue,
                           function_ref<Values()> onFalse) {
  if (condition.getConstant())
    return condition.is(0) ? onFalse() : onTrue();
  // The op needs its result types first, and its bodies need a place first.
  auto untyped =
      scf::IfOp::create(b, TypeRange(), condition.getValue(),
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  SmallVector<Type> types;
  for (auto [region, side] :
       llvm::zip_equal(untyped->getRegions(), std::array{onTrue, onFalse})) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(&region.front());
    types = llvm::to_vector(scf::YieldOp::create(b, side()).getOperandTypes());
  }
  auto typed =
      scf::IfOp::create(b, types, condition.getValue(),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [from, to] :
       llvm::zip_equal(untyped->getRegions(), typed->getRegions()))
    to.takeBody(from);
  untyped.erase();
  return typed.getResults();
}
