//===- Recurrence.cpp - A value that passes along an axis -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Recurrence.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::tazza;

Value Course::takePrevious(Composer &c, Value tensor, double first) const {
  Shape shape = c.getShape(tensor);
  Shape low(shape.size(), 0), high(shape.size(), 0);
  (reverse ? high : low)[axis] = 1;
  Value padded =
      c.create<PadOp>(tensor, c.scalar(first, getDType(tensor)), ValueRange(),
                      ValueRange(), getStaticSizes(low), getStaticSizes(high));
  return c.slice(padded, /*offsets=*/high, shape);
}

Value Course::solve(Composer &c, Value terms, Value continues,
                    Value factors) const {
  SmallVector<int64_t> order = getOtherAxes(getRank(terms), axis);
  order.insert(order.begin(), axis);
  SmallVector<Value> sequences;
  for (Value tensor : {terms, continues, factors})
    if (tensor)
      sequences.push_back(c.transpose(tensor, order));
  Shape shape = c.getShape(sequences[0]);
  Value zeros = c.broadcast(c.scalar(0, getDType(terms)), {},
                            ArrayRef(shape).drop_front());

  ImplicitLocOpBuilder &b = c.getBuilder();
  auto loop =
      ForiLoopOp::create(b, TypeRange{zeros.getType(), sequences[0].getType()},
                         c.materialize(shape[0]), zeros, sequences, reverse);
  SmallVector<Type> types{b.getIndexType(), zeros.getType()};
  for (Value sequence : sequences) {
    auto type = cast<RankedTensorType>(sequence.getType());
    types.push_back(type.clone(type.getShape().drop_front()));
  }
  b.createBlock(&loop.getRegion(), {}, types,
                SmallVector<Location>(types.size(), b.getLoc()));
  ValueRange rows = loop.getRows();
  Value kept = loop.getCarries()[0];
  if (factors)
    kept = c.apply<MultiplyOp>(kept, rows[2]);
  Value next = c.apply<AddOp>(c.where(rows[1], kept, 0.0), rows[0]);
  YieldOp::create(b, ValueRange{next, next});
  b.setInsertionPointAfter(loop);
  return c.transpose(loop.getResult(1), invertPermutationVector(order));
}
