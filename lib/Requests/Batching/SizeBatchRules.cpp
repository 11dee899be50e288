//===- SizeBatchRules.cpp - Batches of arithmetic on sizes ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// An index that comes from a row's data is computed and checked as a tensor.

#include "Requests/Batching/BatchRules.h"

using namespace mlir;
using namespace mlir::tazza;

static Value batchConversion(const BatchedOp &batch, Operation *op) {
  return batch.find(op->getOperand(0));
}

template <typename TensorOp>
static Value batchLogic(const BatchedOp &batch, Operation *op) {
  Value lhs = batch.get(op->getOperand(0));
  return batch.c.apply<TensorOp>(lhs, batch.get(op->getOperand(1)));
}

/// A condition is signed in `arith`, and no number in Tazza.
static bool takesSizes(Operation *op) {
  return op->getOperand(0).getType().isIndex();
}

template <typename TensorOp>
static Value batchArithmetic(const BatchedOp &batch, Operation *op) {
  return takesSizes(op) ? batchLogic<TensorOp>(batch, op) : Value();
}

/// Any divisor but a positive constant needs a check, which its row makes.
template <typename TensorOp, bool IsSigned>
static Value batchDivision(const BatchedOp &batch, Operation *op) {
  if (!takesSizes(op) || Size(op->getOperand(1)).getConstant().value_or(0) < 1)
    return {};
  Composer &c = batch.c;
  Type i64 = c.getBuilder().getI64Type();
  Type dtype = IsSigned ? i64 : c.getBuilder().getIntegerType(64, false);
  Value dividends = c.cast(batch.get(op->getOperand(0)), dtype);
  Value divisor = c.cast(c.fromSize(op->getOperand(1)), dtype);
  return c.cast(c.apply<TensorOp>(dividends, divisor), i64);
}

static Value batchComparison(const BatchedOp &batch, arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  static constexpr std::pair<arith::CmpIPredicate, Predicate> kPredicates[] = {
      {eq, Predicate::EQ},  {ne, Predicate::NE},  {slt, Predicate::LT},
      {sle, Predicate::LE}, {sgt, Predicate::GT}, {sge, Predicate::GE}};
  for (auto [onSizes, onTensors] : kPredicates) {
    if (onSizes != op.getPredicate() || !takesSizes(op))
      continue;
    Value lhs = batch.get(op.getLhs());
    return batch.c.compare(onTensors, lhs, batch.get(op.getRhs()));
  }
  return {};
}

static Value batchSelection(const BatchedOp &batch, arith::SelectOp op) {
  Value conditions = batch.get(op.getCondition());
  Value onTrue = batch.get(op.getTrueValue());
  return batch.c.where(conditions, onTrue, batch.get(op.getFalseValue()));
}

void tazza::attachSizeBatchRules(MLIRContext &context) {
  attachBatchRule<batchConversion, FromSizeOp, ToSizeOp>(context);
  attachBatchRule<batchLogic<BitwiseAndOp>, arith::AndIOp>(context);
  attachBatchRule<batchLogic<BitwiseOrOp>, arith::OrIOp>(context);
  attachBatchRule<batchLogic<BitwiseXorOp>, arith::XOrIOp>(context);
  attachBatchRule<batchArithmetic<AddOp>, arith::AddIOp>(context);
  attachBatchRule<batchArithmetic<SubtractOp>, arith::SubIOp>(context);
  attachBatchRule<batchArithmetic<MultiplyOp>, arith::MulIOp>(context);
  attachBatchRule<batchArithmetic<MinimumOp>, arith::MinSIOp>(context);
  attachBatchRule<batchArithmetic<MaximumOp>, arith::MaxSIOp>(context);
  attachBatchRule<batchDivision<FloorDivideOp, true>, arith::FloorDivSIOp>(
      context);
  attachBatchRule<batchDivision<FloorDivideOp, false>, arith::DivUIOp>(context);
  attachBatchRule<batchDivision<RemainderOp, false>, arith::RemUIOp>(context);
  attachBatchRule<batchComparison>(context);
  attachBatchRule<batchSelection>(context);
}
