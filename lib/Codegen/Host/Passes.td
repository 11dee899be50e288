//===- Passes.td - Passes to the LLVM dialect --------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_HOST_PASSES_TD
#define TAZZA_CODEGEN_HOST_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToABIPass : Pass<"tazza-lower-to-abi", "ModuleOp"> {
  let summary = "Give functions the C ABI";
  let description = [{
    Arguments are read from `tazza_tensor`s. Allocations, parallel loops,
    launches and failed checks call the `tazza_frame`. The module gains its
    function table, unless it holds a kernel alone.
  }];
  let dependentDialects = [
    "TazzaDialect", "cf::ControlFlowDialect", "LLVM::LLVMDialect",
    "memref::MemRefDialect", "scf::SCFDialect"
  ];
}

def FinishLLVMPass : Pass<"tazza-finish-llvm", "ModuleOp"> {
  let summary = "Convert all that remains to the LLVM and NVVM dialects";
  let dependentDialects = ["cf::ControlFlowDialect", "LLVM::LLVMDialect"];
}

#endif // TAZZA_CODEGEN_HOST_PASSES_TD
