//===- Passes.td - Passes that make the host program -------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_PASSES_TD
#define TAZZA_DISPATCH_PASSES_TD

include "mlir/Pass/PassBase.td"

def AssignBuffersPass : Pass<"tazza-assign-buffers", "ModuleOp"> {
  let summary = "Give each kernel result a buffer";
  let description = [{
    Results become trailing arguments, which kernels write directly. No kernel
    works in place, so this takes no analysis and makes no copy.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def PlaceOnHostPass : Pass<"tazza-place-on-host", "func::FuncOp"> {
  let summary = "Keep work on the host's scalars off the device";
  let description = [{
    Loads the scalars that `tazza.host_arguments` lists ahead of every kernel,
    and computes on the host the sizes and checks that need nothing else. Any
    other size is copied from the device, which waits for it.
  }];
  let dependentDialects = [
    "gpu::GPUDialect", "memref::MemRefDialect", "scf::SCFDialect"
  ];
}

def PlanWorkspacePass : Pass<"tazza-plan-workspace", "func::FuncOp"> {
  let summary = "Place temporaries in one allocation";
  let description = [{
    The allocation precedes every kernel, so running out of memory leaves the
    results untouched. Temporaries whose lifetimes are apart share space.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

def SplitShapeFunctionPass : Pass<"tazza-split-shape-function", "ModuleOp"> {
  let summary = "Separate checking and sizing from computing";
  let description = [{
    Moves each function's checks into a shape function, which returns the
    dynamic sizes of the results, then the sizes that depend on data. The
    function takes the latter as extra arguments, and can no longer fail.
  }];
  let dependentDialects = ["TazzaDialect"];
}

#endif // TAZZA_DISPATCH_PASSES_TD
