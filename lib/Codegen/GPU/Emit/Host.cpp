//===- Host.cpp - Sizes that the host works out ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/Host.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tazza::simt {

Size Host::evaluate(const Stride &stride) {
  return mul(product(llvm::to_vector_of<Size>(stride.sizes)), stride.factor);
}

Size Host::ceilLog2(Size size) {
  if (size.getConstant())
    return llvm::Log2_64_Ceil(size.getStatic());
  Value zeros = math::CountLeadingZerosOp::create(
      b,
      arith::IndexCastOp::create(b, b.getI64Type(), materialize(sub(size, 1))));
  return sub(64, Value(arith::IndexCastOp::create(b, b.getIndexType(), zeros)));
}

Size Host::shiftLeft(Size size, Size count) {
  if (size.getConstant() && count.getConstant())
    return size.getStatic() << count.getStatic();
  SmallVector<Value> operands = materialize({size, count});
  return b.createOrFold<arith::ShLIOp>(operands[0], operands[1]);
}

Size Host::roundUpToPowerOf2(Size size, int64_t most) {
  return shiftLeft(1, ceilLog2(clamp(size, 1, most)));
}

Size Host::evenOut(Size size, Size most) {
  size = max(size, 1);
  return ceilDiv(size, ceilDiv(size, most));
}

} // namespace mlir::tazza::simt
