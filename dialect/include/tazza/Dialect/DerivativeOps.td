//===- DerivativeOps.td - Requests for derivatives ---------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_DERIVATIVEOPS_TD
#define TAZZA_DIALECT_DERIVATIVEOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_VariableOp : Tazza_Op<"variable", [SameOperandsAndResultType]> {
  let summary = "Marks a value to differentiate with respect to";
  let description = [{
    The result is the operand, but a value of its own: two variables of one
    tensor have separate derivatives, and are never merged.

    ```mlir
    %v = tazza.variable %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$input);
  let results = (outs Res<Tazza_FloatTensor, "", [MemAlloc]>:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Tazza_StopGradientOp : Tazza_NamedOp<"stop_gradient"> {
  let summary = "The same tensor, held constant by derivatives";
  let description = [{
    ```mlir
    %y = tazza.stop_gradient %x : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x);
  let results = (outs Tazza_Tensor:$y);
}

class Tazza_RequestOp<string mnemonic>
    : Tazza_TensorOp<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<Tazza_FloatTensor>:$outputs,
                       Variadic<Tazza_FloatTensor>:$variables,
                       Variadic<Tazza_FloatTensor>:$seeds);
  let results = (outs Variadic<Tazza_FloatTensor>:$derivatives);
  let assemblyFormat = [{
    `(` $outputs `:` type($outputs) `)`
    `wrt` `(` $variables `:` type($variables) `)`
    `times` `(` $seeds `:` type($seeds) `)` attr-dict `->` `(` type($derivatives) `)`
  }];
  let hasVerifier = 1;
}

def Tazza_VJPOp : Tazza_RequestOp<"vjp"> {
  let summary = "Asks for a derivative in reverse mode";
  let description = [{
    Given a cotangent for each output, it gives one for each variable, by way of
    the ops between them. `--tazza-autodiff` replaces it by ordinary ops.

    ```mlir
    %v = tazza.variable %x : tensor<4xf32>
    %y = tazza.exp %v : tensor<4xf32>
    %dx = tazza.vjp(%y : tensor<4xf32>) wrt(%v : tensor<4xf32>)
        times(%dy : tensor<4xf32>) -> (tensor<4xf32>)
    ```
  }];
}

def Tazza_JVPOp : Tazza_RequestOp<"jvp"> {
  let summary = "Asks for a derivative in forward mode";
  let description = [{
    Given a tangent for each variable, it gives one for each output.

    ```mlir
    %v = tazza.variable %x : tensor<4xf32>
    %y = tazza.exp %v : tensor<4xf32>
    %dy = tazza.jvp(%y : tensor<4xf32>) wrt(%v : tensor<4xf32>)
        times(%dx : tensor<4xf32>) -> (tensor<4xf32>)
    ```
  }];
}

#endif // TAZZA_DIALECT_DERIVATIVEOPS_TD
