//===- Ragged.cpp - The rows of a ragged kernel ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Common/Ragged.h"

#include "Codegen/Common/Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

RowRange tazza::loadRowRange(ImplicitLocOpBuilder &b, RaggedKernelOp kernel,
                             Size row) {
  SizeBuilder math(b);
  Size total = getBufferShape(kernel.getOutput())[0];
  auto loadEnd = [&](Size index) {
    Value end =
        memref::LoadOp::create(b, kernel.getEnds(), math.materialize(index));
    end = arith::IndexCastOp::create(b, b.getIndexType(), end);
    return math.min(math.max(end, 0), total);
  };
  Size previous = loadEnd(math.max(math.sub(row, 1), 0));
  Size begin = math.select(math.less(0, row), previous, 0);
  return {begin, math.min(math.sub(loadEnd(row), begin), kernel.getWidth())};
}
