//===- ExpandSorts.cpp - Plain loops for a sort ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/ControlFlowBuilder.h"
#include "Codegen/Reference/Passes.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDSORTSPASS
#include "Codegen/Reference/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// Merges ever longer runs of a row's indices, to and fro between the two rows
/// of a buffer.
class MergeSort : public ControlFlowBuilder {
public:
  explicit MergeSort(SortKernelOp kernel)
      : ControlFlowBuilder({kernel.getLoc(), kernel}), kernel(kernel),
        length(getBufferShape(kernel.getInput())[1]),
        orders(allocateBuffer(b, {2, length}, b.getI64Type())) {}

  void sortRow(Size row);

private:
  Value loadIndex(Size side, Size position);
  void storeIndex(Value index, Size side, Size position);
  Value loadElement(Size row, Value index);
  Size precedes(Value lhs, Value rhs);
  void merge(Size row, Size side, Size begin, Size runLength);

  SortKernelOp kernel;
  Size length;
  Value orders;
};
} // namespace

Value MergeSort::loadIndex(Size side, Size position) {
  return memref::LoadOp::create(b, orders, math.materialize({side, position}));
}

void MergeSort::storeIndex(Value index, Size side, Size position) {
  memref::StoreOp::create(b, index, orders, math.materialize({side, position}));
}

Value MergeSort::loadElement(Size row, Value index) {
  index = arith::IndexCastOp::create(b, b.getIndexType(), index);
  return memref::LoadOp::create(b, kernel.getInput(),
                                math.materialize({row, index}));
}

Size MergeSort::precedes(Value lhs, Value rhs) {
  if (kernel.getDescending())
    std::swap(lhs, rhs);
  if (isa<IntegerType>(lhs.getType()))
    return Value(arith::CmpIOp::create(b, arith::CmpIPredicate::slt, lhs, rhs));
  Value isNumber =
      arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, lhs, lhs);
  Value isLess = arith::CmpFOp::create(b, arith::CmpFPredicate::ULT, lhs, rhs);
  return math.both(isNumber, isLess);
}

void MergeSort::merge(Size row, Size side, Size begin, Size runLength) {
  Size middle = math.min(math.add(begin, runLength), length);
  Size end = math.min(math.add(middle, runLength), length);
  repeat(begin, math.sub(end, begin), 1, math.materialize({begin, middle}),
         [&](Size position, ValueRange heads) {
           Value left = loadIndex(side, math.min(heads[0], math.sub(end, 1)));
           Value right = loadIndex(side, math.min(heads[1], math.sub(end, 1)));
           Value leftElement = loadElement(row, left);
           Size isEarlier = precedes(loadElement(row, right), leftElement);
           Size takesRight =
               math.either(math.equal(heads[0], middle),
                           math.both(math.less(heads[1], end), isEarlier));
           storeIndex(
               arith::SelectOp::create(b, math.materializeCondition(takesRight),
                                       right, left),
               math.sub(1, side), position);
           Size step = math.select(takesRight, 1, 0);
           return math.materialize({math.add(heads[0], math.sub(1, step)),
                                    math.add(heads[1], step)});
         });
}

void MergeSort::sortRow(Size row) {
  repeat(0, length, 1, [&](Size position) {
    storeIndex(arith::IndexCastOp::create(b, b.getI64Type(),
                                          math.materialize(position)),
               0, position);
  });
  Size side = repeatWhile(math.materialize({0, 1}), [&](ValueRange state) {
    Size merged = math.mul(state[1], 2);
    repeat(0, math.ceilDiv(length, merged), 1, [&](Size pair) {
      merge(row, state[0], math.mul(pair, merged), state[1]);
    });
    return std::pair(math.less(merged, length),
                     math.materialize({math.sub(1, state[0]), merged}));
  })[0];
  repeat(0, getBufferShape(kernel.getOutputs()[0])[1], 1, [&](Size position) {
    Value index = loadIndex(side, position);
    SmallVector<Value> place = math.materialize({row, position});
    if (Value values = kernel.getValues())
      memref::StoreOp::create(b, loadElement(row, index), values, place);
    if (Value indices = kernel.getIndices())
      memref::StoreOp::create(b, index, indices, place);
  });
}

static LogicalResult expandSorts(KernelOp kernel) {
  for (auto sort : llvm::make_early_inc_range(kernel.getOps<SortKernelOp>())) {
    MergeSort loops(sort);
    Shape shape = getBufferShape(sort.getOutputs()[0]);
    loops.when(loops.math.less(0, shape[1]), [&] {
      loops.repeat(0, shape[0], 1, [&](Size row) { loops.sortRow(row); });
    });
    sort.erase();
  }
  return success();
}

namespace {
struct ExpandSortsPass final
    : tazza::impl::ExpandSortsPassBase<ExpandSortsPass> {
  void runOnOperation() override {
    if (failed(transformKernels(getOperation(), expandSorts)))
      signalPassFailure();
  }
};
} // namespace
