//===- Passes.td - Tazza's passes --------------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PASSES_TD
#define TAZZA_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// On the tazza dialect
//===----------------------------------------------------------------------===//

def AutodiffPass : Pass<"tazza-autodiff", "ModuleOp"> {
  let summary = "Turn requests for derivatives into ordinary ops";
  let description = [{
    Defines the functions that are declared with `tazza.grad`, `tazza.vjp` or
    `tazza.jvp`, inlines calls, and answers each request in program order. A
    module that asks for no derivative is left as it is.
  }];
  let dependentDialects = ["TazzaDialect"];
}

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

def SplitShapeFunctionPass : Pass<"tazza-split-shape-function", "ModuleOp"> {
  let summary = "Separate checking and sizing from computing";
  let description = [{
    Moves each function's checks into a shape function, which returns the
    dynamic sizes of the results, then the sizes that depend on data. The
    function takes the latter as extra arguments, and can no longer fail.
  }];
  let dependentDialects = ["TazzaDialect"];
}

def FuseToLinalgPass : Pass<"tazza-fuse-to-linalg", "func::FuncOp"> {
  let summary = "Group primitives into kernels, and build each in linalg";
  let description = [{
    A kernel is a `linalg.generic` or a `tazza.scan_kernel`. Tensors take their
    storage types: signless, with `i8` for bools and `i16` for half types.
  }];
  let dependentDialects = [
    "TazzaDialect", "linalg::LinalgDialect", "math::MathDialect",
    "scf::SCFDialect"
  ];
}

//===----------------------------------------------------------------------===//
// On kernels, for any target
//===----------------------------------------------------------------------===//

def AssignBuffersPass : Pass<"tazza-assign-buffers", "ModuleOp"> {
  let summary = "Give each kernel result a buffer";
  let description = [{
    Results become trailing arguments, which kernels write directly. No kernel
    works in place, so this takes no analysis and makes no copy.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def PlanWorkspacePass : Pass<"tazza-plan-workspace", "func::FuncOp"> {
  let summary = "Place temporaries in one allocation";
  let description = [{
    The allocation precedes every kernel, so running out of memory leaves the
    results untouched. Temporaries whose lifetimes are apart share space.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

def ExpandMathPass : Pass<"tazza-expand-math", "ModuleOp"> {
  let summary = "Expand math, half conversions and Philox to arithmetic";
  let options = [
    Option<"hasFMA", "fma", "bool", "false",
           "The target has fused multiply-add">,
    Option<"hasRounding", "rounding", "bool", "false",
           "The target has floor, ceil and round">,
    Option<"hasF16Conversion", "f16-conversion", "bool", "false",
           "The target converts between f16 and f32">,
    Option<"hasScaling", "scaling", "bool", "false",
           "The target multiplies by a power of two given as an integer">
  ];
  let dependentDialects = [
    "arith::ArithDialect", "LLVM::LLVMDialect", "math::MathDialect",
    "memref::MemRefDialect", "scf::SCFDialect", "vector::VectorDialect"
  ];
}

//===----------------------------------------------------------------------===//
// For CPUs
//===----------------------------------------------------------------------===//

def ExpandAccumulatorsPass : Pass<"tazza-expand-accumulators", "func::FuncOp"> {
  let summary = "Make sums and scans accurate in plain loops";
  let description = [{
    Float32 sums accumulate in float64 buffers, and a scan becomes one loop nest
    an axis.
  }];
  let dependentDialects = ["affine::AffineDialect", "memref::MemRefDialect"];
}

def ExpandIndexedKernelsPass
    : Pass<"tazza-expand-indexed-kernels", "func::FuncOp"> {
  let summary = "Turn indexed kernels into plain loops, and skip empty nests";
  let dependentDialects = [
    "linalg::LinalgDialect", "memref::MemRefDialect", "scf::SCFDialect"
  ];
}

def TileForCachePass : Pass<"tazza-tile-for-cache", "func::FuncOp"> {
  let summary = "Take a few rows at a time through several kernels";
  let description = [{
    Where kernels need of each other only their own row or channel, as the
    passes of a softmax or a batch norm do, one `scf.forall` runs them all on
    each tile of rows. Later passes then find their data in the cache, and the
    temporaries between them shrink to a tile.
  }];
  let dependentDialects = [
    "TazzaDialect", "memref::MemRefDialect", "scf::SCFDialect"
  ];
}

def SelectCPUSchedulePass : Pass<"tazza-select-cpu-schedule", "func::FuncOp"> {
  let summary = "Decide each kernel's loops, vectors and tasks";
  let description = [{
    Records a `#tazza.cpu_schedule` on each kernel, chosen from its sizes and
    strides alone.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "128",
           "The width of a vector register">
  ];
  let dependentDialects = ["TazzaDialect"];
}

def EmitCPULoopsPass : Pass<"tazza-emit-cpu-loops", "func::FuncOp"> {
  let summary = "Carry out each kernel's schedule";
  let description = [{
    A kernel becomes an `scf.forall` of tasks, each a nest of loops over
    explicit vectors.
  }];
  let dependentDialects = [
    "memref::MemRefDialect", "scf::SCFDialect", "vector::VectorDialect"
  ];
}

def EmulateMasksPass : Pass<"tazza-emulate-masks", "func::FuncOp"> {
  let summary = "Turn masked accesses that the CPU lacks into loops";
  let description = [{
    LLVM would make a branch for each lane, and take seconds over a long vector.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "128",
           "The width of a vector register">
  ];
  let dependentDialects = ["memref::MemRefDialect", "scf::SCFDialect"];
}

def SplitShufflesPass : Pass<"tazza-split-shuffles", "func::FuncOp"> {
  let summary = "Break wide shuffles into shuffles of two registers";
  let description = [{
    Where a shuffle draws on more than two registers, LLVM moves single lanes.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "128",
           "The width of a vector register">
  ];
}

//===----------------------------------------------------------------------===//
// For GPUs
//===----------------------------------------------------------------------===//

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

def SplitScansPass : Pass<"tazza-split-scans", "func::FuncOp"> {
  let summary = "Break up scans along more axes than one GPU kernel takes";
  let description = [{
    A kernel sums along one axis, or along the innermost and one more.
  }];
  let dependentDialects = ["memref::MemRefDialect"];
}

def SelectGPUSchedulePass : Pass<"tazza-select-gpu-schedule", "func::FuncOp"> {
  let summary = "Decide how each kernel is spread over threads";
  let description = [{
    Records a `#tazza.gpu_schedule` on each kernel, chosen from its sizes and
    strides alone. Kernels that pass over the same rows in turn, and can share a
    launch, get the same `tazza.row_group`.
  }];
  let dependentDialects = ["TazzaDialect"];
}

def EmitGPULaunchesPass : Pass<"tazza-emit-gpu-launches", "func::FuncOp"> {
  let summary = "Carry out each kernel's GPU schedule";
  let description = [{
    A kernel becomes a `gpu.launch` with wide accesses, and one that makes no
    assumption about addresses or sizes. The host gives one of them no blocks.
  }];
  let dependentDialects = [
    "gpu::GPUDialect", "memref::MemRefDialect", "NVVM::NVVMDialect",
    "scf::SCFDialect", "vector::VectorDialect"
  ];
}

def OutlineKernelsPass : Pass<"tazza-outline-kernels", "ModuleOp"> {
  let summary = "Move each launch's body to a GPU module of its own";
  let description = [{
    The driver then compiles only the kernels that are launched.
  }];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_80"}], "The GPU to compile for">
  ];
  let dependentDialects = ["gpu::GPUDialect", "NVVM::NVVMDialect"];
}

//===----------------------------------------------------------------------===//
// To the LLVM dialect
//===----------------------------------------------------------------------===//

def LowerToABIPass : Pass<"tazza-lower-to-abi", "ModuleOp"> {
  let summary = "Give functions the C ABI";
  let description = [{
    Arguments are read from `tazza_tensor`s. Allocations, parallel loops,
    launches and failed checks call the `tazza_frame`. The module gains its
    function table.
  }];
  let dependentDialects = ["cf::ControlFlowDialect", "LLVM::LLVMDialect"];
}

def FinishLLVMPass : Pass<"tazza-finish-llvm", "ModuleOp"> {
  let summary = "Convert all that remains to the LLVM and NVVM dialects";
  let dependentDialects = ["cf::ControlFlowDialect", "LLVM::LLVMDialect"];
}

#endif // TAZZA_PASSES_TD
