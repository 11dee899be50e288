//===- SizeExport.cpp - Computes a region's sizes outside it --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/SizeExport.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

bool tazza::isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op);
}

void SizeExporter::copy(Operation *arithmetic) {
  Operation *made = b.clone(*arithmetic, copies);
  if (!isDivision(made) || isSpeculatable(made))
    return;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(made);
  SizeBuilder math(b);
  Value divisor = made->getOperand(1);
  Size size =
      getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(), divisor);
  Size safe = math.select(math.either(math.less(0, size), math.less(size, -1)),
                          size, 1);
  made->setOperand(1, getValueOrCreateCastToIndexLike(b, b.getLoc(),
                                                      divisor.getType(),
                                                      math.materialize(safe)));
}

Value SizeExporter::get(Value size) {
  auto isPending = [&](Value value) {
    return op->isAncestor(value.getParentBlock()->getParentOp()) &&
           !copies.contains(value);
  };
  SmallVector<Value> stack{size};
  while (!stack.empty()) {
    if (!isPending(stack.back())) {
      stack.pop_back();
      continue;
    }
    Operation *maker = stack.back().getDefiningOp();
    // Data from outside is the same in every step.
    if (!maker || !(isa<arith::ArithDialect>(maker->getDialect()) ||
                    (isa<ToSizeOp>(maker) && !isPending(maker->getOperand(0)))))
      return nullptr;
    if (llvm::none_of(maker->getOperands(), isPending))
      copy(maker);
    else
      llvm::copy_if(maker->getOperands(), std::back_inserter(stack), isPending);
  }
  return copies.lookupOrDefault(size);
}

std::optional<Shape> SizeExporter::get(ArrayRef<Size> shape) {
  Shape outside(shape);
  for (Size &size : outside) {
    if (!size.getValue())
      continue;
    Value copied = get(size.getValue());
    if (!copied)
      return std::nullopt;
    size = copied;
  }
  return outside;
}
