//===- Load.cpp - Another project's use of the installed dialect ----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;

/// Verifies a file, and prints the type of each of its slices.
int main(int, char **argv) {
  MLIRContext context;
  context.loadDialect<func::FuncDialect, tazza::TazzaDialect>();
  auto module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return EXIT_FAILURE;
  module->walk([](tazza::SliceOp op) { llvm::outs() << op.getType() << '\n'; });
  return EXIT_SUCCESS;
}
