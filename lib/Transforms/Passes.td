//===- Passes.td - Passes within the dialect ---------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_PASSES_TD
#define TAZZA_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PreparePass : Pass<"tazza-prepare", "ModuleOp"> {
  let summary = "Refuse what is not a Tazza program, and inline calls";
  let description = [{
    Leaves only the public functions, each a single block of `tazza` ops and of
    arithmetic on sizes.
  }];
  let dependentDialects = ["TazzaDialect"];
}

def DecomposePass : Pass<"tazza-decompose-ops", "func::FuncOp"> {
  let summary = "Replace named ops by primitives";
  let description = [{
    What a named op requires of dynamic sizes becomes a `tazza.check`, so that
    a run-time error names the op that the user wrote. Sums and scans of half
    types are widened to float32.
  }];
  let dependentDialects = ["TazzaDialect"];
}

def CheckShapesPass : Pass<"tazza-check-shapes", "func::FuncOp"> {
  let summary = "Make the primitives' rules on dynamic sizes explicit";
  let description = [{
    Adds a `tazza.check` for each requirement that earlier ones do not imply,
    and resolves each `tensor.dim` to the sizes of the arguments.
  }];
  let dependentDialects = ["TazzaDialect"];
}

def SimplifyPass : Pass<"tazza-simplify", "func::FuncOp"> {
  let summary = "Fold primitives and merge the equal ones";
  let description = [{
    Canonicalizes with the `tazza` dialect's patterns alone: those of other
    dialects take longer to collect than these take to apply.
  }];
}

#endif // TAZZA_TRANSFORMS_PASSES_TD
