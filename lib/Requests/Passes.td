//===- Passes.td - Passes that answer requests -------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_PASSES_TD
#define TAZZA_REQUESTS_PASSES_TD

include "mlir/Pass/PassBase.td"

def AutodiffPass : Pass<"tazza-autodiff", "ModuleOp"> {
  let summary = "Turn requests for derivatives into ordinary ops";
  let description = [{
    Defines the functions that are declared with `tazza.grad`, `tazza.vjp` or
    `tazza.jvp`, inlines calls, and answers each request in program order, those
    in a region ahead of its op. Checkpoints and custom rules then give way to
    what they compute. A module that has none of these is left as it is.
  }];
  let dependentDialects = ["TazzaDialect"];
}

#endif // TAZZA_REQUESTS_PASSES_TD
