//===- Passes.td - Passes that answer requests -------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_PASSES_TD
#define TAZZA_REQUESTS_PASSES_TD

include "mlir/Pass/PassBase.td"

def AutodiffPass : Pass<"tazza-autodiff", "ModuleOp"> {
  let summary = "Turn requests for derivatives into ordinary ops";
  let description = [{
    Defines the functions that are declared with `tazza.grad`, `tazza.vjp` or
    `tazza.jvp`, inlines calls, and answers each request in program order. A
    module that asks for no derivative is left as it is.
  }];
  let dependentDialects = ["TazzaDialect"];
}

#endif // TAZZA_REQUESTS_PASSES_TD
