//===- DebugOps.td - Ops that show what a program does -----*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_DEBUGOPS_TD
#define TAZZA_DIALECT_DEBUGOPS_TD

include "tazza/Dialect/Base.td"

def Tazza_Printable
    : AnyTypeOf<[Tazza_Tensor, AnyMemRef], "a tensor or a buffer">;

def Tazza_PrintOp : Tazza_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Hands a message and some values to the application";
  let description = [{
    The application's printer, if it has one, shows the message. That is a
    format string of Python's, with a field such as `{}` or `{:.3f}` for each of
    `values`. Prints and checks happen in the program's order.

    Once buffers are assigned, `values` are buffers, and `types` keeps the
    element types that they had as tensors.

    ```mlir
    tazza.print "loss {:.3f} at step {}" (%loss, %step : tensor<f32>, tensor<i64>)
    ```
  }];
  let arguments = (ins StrAttr:$message, Variadic<Tazza_Printable>:$values,
                       OptionalAttr<TypeArrayAttr>:$types);
  let assemblyFormat = [{
    $message (` ` `(` $values^ `:` type($values) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tazza_CheckNaNsOp : Tazza_Op<"check_nans", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call if the program has made a NaN in some tensors";
  let description = [{
    The error has the location of the op where the NaN began: one whose result
    holds a NaN while none of its operands does. A NaN that comes from an
    argument or a constant is no error, nor is one that never reaches `values`.

    ```mlir
    tazza.check_nans %loss, %gradient : tensor<f32>, tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<Tazza_FloatTensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // TAZZA_DIALECT_DEBUGOPS_TD
