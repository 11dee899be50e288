//===- ChainTotals.cpp - Reductions across a chain's rows -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Schedule/ChainTotals.h"

#include "Codegen/Common/Floats.h"
#include "Dispatch/Buffers.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

static Operation *getCombinerOf(OpOperand &output) {
  return getCombiner(cast<linalg::LinalgOp>(output.getOwner()), output);
}

ChainTotal::ChainTotal(ImplicitLocOpBuilder &b, OpOperand &output,
                       Size numParts)
    : output(output.get()), combiner(getCombinerOf(output)) {
  Shape shape = getBufferShape(output.get());
  shape.insert(shape.begin(), numParts);
  Type type = getDType(output.get());
  bool isWidened = type.isF32() && isa<arith::AddFOp>(combiner);
  parts = allocateBuffer(b, shape, isWidened ? b.getF64Type() : type);
}

Value ChainTotal::startPart(ImplicitLocOpBuilder &b, Size part) const {
  Shape shape = getBufferShape(parts), origin(shape.size(), 0);
  shape.front() = 1;
  origin.front() = part;
  Value window = createWindow(b, parts, origin, shape);
  createFillNest(b, convertFloats(b, findFill(output).value(), getDType(parts)),
                 window);
  return window;
}

void ChainTotal::widenTerms(ImplicitLocOpBuilder &b, OpOperand &output) {
  Type type = getDType(output.get());
  Operation *combiner = getCombinerOf(output);
  if (combiner->getResult(0).getType() == type)
    return;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(combiner);
  combiner->getOperand(0).setType(type);
  // The flag lets short chains of terms add up before they are widened.
  auto widened = arith::ExtFOp::create(b, type, combiner->getOperand(1));
  widened.setFastmath(arith::FastMathFlags::reassoc);
  combiner->setOperand(1, widened);
  combiner->getResult(0).setType(type);
}

void ChainTotal::combineParts(ImplicitLocOpBuilder &b) const {
  AffineMap identity = b.getMultiDimIdentityMap(getRank(parts));
  SmallVector<utils::IteratorType> iterators(identity.getNumDims(),
                                             utils::IteratorType::parallel);
  iterators.front() = utils::IteratorType::reduction;
  linalg::GenericOp::create(
      b, parts, output, ArrayRef{identity, identity.dropResult(0)}, iterators,
      [&](OpBuilder &builder, Location loc, ValueRange elements) {
        ImplicitLocOpBuilder inner(loc, builder);
        Value total = elements[1];
        Value term = convertFloats(inner, elements[0], total.getType());
        linalg::YieldOp::create(
            inner, clone(inner, combiner, total.getType(), {total, term})
                       ->getResults());
      });
}
