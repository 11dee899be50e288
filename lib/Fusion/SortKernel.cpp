//===- SortKernel.cpp - Builds the kernel for a sort ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/SortKernel.h"

using namespace mlir;
using namespace mlir::tazza;

void tazza::buildSort(ImplicitLocOpBuilder &builder, OrderOp op, Memory &memory,
                      SizeAnalysis &sizes) {
  builder.setLoc(op.getLoc());
  Shape shape = sizes.getShape(op.getInput());
  Size numRows = SizeBuilder(builder).product(ArrayRef(shape).drop_back());
  Value input = memory.getAs(op.getInput(), {numRows, shape.back()});
  Value ranks = op.getRanks() ? memory.get(op.getRanks()) : Value();

  SmallVector<Value> used, outputs;
  for (Value result : op->getResults()) {
    if (result.use_empty())
      continue;
    used.push_back(result);
    outputs.push_back(memory.createEmpty(
        {numRows, sizes.getShape(result).back()}, getDType(result)));
  }
  auto kernel = SortKernelOp::create(builder, ValueRange(outputs).getTypes(),
                                     input, ranks, outputs, op.getDescending(),
                                     /*indexed=*/!op.getIndices().use_empty());
  for (auto [result, tensor] : llvm::zip_equal(used, kernel.getResults()))
    memory.add(result, tensor);
}
