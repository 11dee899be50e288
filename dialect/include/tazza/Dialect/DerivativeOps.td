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
    the ops between them. Those lie in one block, which is the request's own or
    one around it. `--tazza-autodiff` replaces it by ordinary ops.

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

class Tazza_CustomRuleOp<string mnemonic>
    : Tazza_RegionOp<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<Tazza_FloatTensor>:$outputs,
                       Variadic<Tazza_FloatTensor>:$inputs);
  let regions = (region SizedRegion<1>:$rule);
  let assemblyFormat = [{
    `(` $outputs `:` type($outputs) `)` `wrt` `(` $inputs `:` type($inputs) `)`
    attr-dict-with-keyword `->` `(` type($results) `)` $rule
  }];
}

def Tazza_CustomVJPOp : Tazza_CustomRuleOp<"custom_vjp"> {
  let summary = "The same tensors, with a reverse rule of their own";
  let description = [{
    The results are `outputs`. The rule takes a cotangent for each, and yields
    one for each of `inputs`. It stands for every path from those to `outputs`,
    so an input is usually a `tazza.variable` that serves nothing else. Other
    paths are differentiated as ever. Forward mode transposes the rule.

    ```mlir
    %v = tazza.variable %x : tensor<4xf32>
    %rounded = tazza.floor %v : tensor<4xf32>
    %y = tazza.custom_vjp(%rounded : tensor<4xf32>) wrt(%v : tensor<4xf32>)
        -> (tensor<4xf32>) {
    ^bb0(%dy: tensor<4xf32>):
      tazza.yield %dy : tensor<4xf32>
    }
    ```
  }];
}

def Tazza_CustomJVPOp : Tazza_CustomRuleOp<"custom_jvp"> {
  let summary = "The same tensors, with a forward rule of their own";
  let description = [{
    This is like `tazza.custom_vjp`, but the rule takes a tangent for each of
    `inputs`, and yields one for each of `outputs`. Reverse mode transposes it.

    ```mlir
    %v = tazza.variable %x : tensor<4xf32>
    %power = tazza.exp %v : tensor<4xf32>
    %y = tazza.custom_jvp(%power : tensor<4xf32>) wrt(%v : tensor<4xf32>)
        -> (tensor<4xf32>) {
    ^bb0(%dx: tensor<4xf32>):
      %dy = tazza.multiply %dx, %power : tensor<4xf32>
      tazza.yield %dy : tensor<4xf32>
    }
    ```
  }];
}

def Tazza_CheckpointOp : Tazza_RegionOp<"checkpoint", [NoRegionArguments]> {
  let summary = "Runs its body, which reverse mode runs again";
  let description = [{
    The backward pass keeps what the body reads, and nothing that it computes.

    ```mlir
    %y = tazza.checkpoint -> tensor<4xf32> {
      %power = tazza.exp %x : tensor<4xf32>
      tazza.yield %power : tensor<4xf32>
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword (`->` type($results)^)? $region";
}

def Tazza_BarrierOp : Tazza_TensorOp<"barrier"> {
  let summary = "The same tensors, once all of them are in memory";
  let description = [{
    Work on the results comes after the work that makes the operands, and is
    not merged with equal work on the operands. An operand whose result is
    unused is dropped.

    ```mlir
    %a, %b = tazza.barrier %x, %y
        : (tensor<4xf32>, tensor<i64>) -> (tensor<4xf32>, tensor<i64>)
    ```
  }];
  let arguments = (ins Variadic<Tazza_Tensor>:$inputs);
  let results = (outs Variadic<Tazza_Tensor>:$results);
  let assemblyFormat = [{
    $inputs attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizeMethod = 1;
}

#endif // TAZZA_DIALECT_DERIVATIVEOPS_TD
