//===- HostOps.td - Kernels, and the ops that run them -----*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_HOSTOPS_TD
#define TAZZA_DIALECT_HOSTOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "tazza/Dialect/Base.td"

def Tazza_KernelOp : Tazza_Op<"kernel", [
    AffineScope, AutomaticAllocationScope, FunctionOpInterface,
    HasParent<"ModuleOp">, IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "Loop nests that are compiled, cached and run as one";
  let description = [{
    A kernel takes scalars and dense buffers, and sees nothing else of the
    program, so equal kernels are one. It cannot fail. No buffer that it writes
    overlaps another of its arguments.

    What it allocates is scratch, which the host lends it, so the sizes may
    depend on its scalars and on `tazza.num_threads` but not on data. A scalar
    that is marked `tazza.sizes_nothing`, such as the index of a loop's step, has
    no say in them, and `tazza.scratch_size` may pass anything for it.

    A kernel without a body is compiled elsewhere.

    ```mlir
    tazza.kernel @copy(%x: memref<8xf32>, %y: memref<8xf32>) {
      linalg.generic {
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
          iterator_types = ["parallel"]}
          ins(%x : memref<8xf32>) outs(%y : memref<8xf32>) {
      ^bb0(%in: f32, %out: f32):
        linalg.yield %in : f32
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region MaxSizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "StringRef":$name, "TypeRange":$parameters)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    // FunctionOpInterface.
    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
    Region *getCallableRegion() {
      return getRegion().empty() ? nullptr : &getRegion();
    }
    bool isDeclaration() { return getRegion().empty(); }
  }];
}

def Tazza_Scalar : AnyTypeOf<[Index, AnySignlessInteger, AnyFloat], "a scalar">;

def Tazza_Scratch : Type<CPred<"$_self == getScratchType($_self.getContext())">,
                         "memref<?xi8>", "::mlir::MemRefType">,
                    BuildableType<"getScratchType($_builder.getContext())">;

def Tazza_DispatchOp : Tazza_Op<"dispatch", [
    AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel";
  let description = [{
    The kernel's arguments are the `scalars`, the buffers that it only reads,
    and those that it writes. `scratch` has as many bytes as
    `tazza.scratch_size` gives for the same scalars.

    ```mlir
    tazza.dispatch @scale(%n : index) ins(%x : memref<?xf32>)
        outs(%y : memref<?xf32>) scratch(%bytes)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Tazza_Scalar>:$scalars,
                       Variadic<AnyMemRef>:$inputs,
                       Variadic<AnyMemRef>:$outputs,
                       Tazza_Scratch:$scratch);
  let assemblyFormat = [{
    $kernel (`(` $scalars^ `:` type($scalars) `)`)?
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    `scratch` `(` $scratch `)` attr-dict
  }];
  let extraClassDeclaration = [{
    OperandRange getKernelOperands() { return getOperands().drop_back(); }
  }];
}

def Tazza_ScratchSizeOp : Tazza_Op<"scratch_size", [
    NoMemoryEffect, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The bytes of scratch that a kernel needs";
  let description = [{
    Only the kernel's schedule decides this. By asking, the host program stays
    the same whatever the schedule is, and compiles beside its kernels.

    ```mlir
    %size = tazza.scratch_size @scale(%n : index)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Tazza_Scalar>:$scalars);
  let results = (outs Index:$bytes);
  let assemblyFormat = [{
    $kernel (`(` $scalars^ `:` type($scalars) `)`)? attr-dict
  }];
}

#endif // TAZZA_DIALECT_HOSTOPS_TD
