//===- AttentionOps.td - Attention and its gradient --------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_ATTENTIONOPS_TD
#define TAZZA_DIALECT_ATTENTIONOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_AttentionOp : Tazza_NamedOp<"attention"> {
  let summary = "softmax(scale * q k^T + mask) v";
  let description = [{
    `q`, `k` and `v` are (..., heads, length, width), or just (length, width).
    `k` and `v` may have fewer heads, each of which serves as many neighbouring
    heads of `q`. `scale` defaults to `1 / sqrt(width)`.

    `mask` is (..., heads, queries, keys), and holds bools or floats to add. A
    query *leaves out* a key where the mask is false or -inf, and with `causal`
    any key at a later position than its own. Such a key and its value have no
    effect on that query, even if they are NaN. A query that leaves out every
    key gives zeros.

    ```mlir
    %y = tazza.attention %q, %k, %v {causal}
        : (tensor<4x5x8xf32>, tensor<2x7x8xf32>, tensor<2x7x3xf32>)
        -> tensor<4x5x3xf32>
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$q, Tazza_FloatTensor:$k,
                       Tazza_FloatTensor:$v,
                       Optional<Tazza_TensorOf<[I1] # Tazza_Floats,
                                               "bools or floats">>:$mask,
                       UnitAttr:$causal, OptionalAttr<F64Attr>:$scale);
  let results = (outs Tazza_FloatTensor:$y);
}

def Tazza_WideFloatTensor : Tazza_TensorOf<[F32, F64], "f32 or f64">;
def Tazza_ScoreMasks
    : Variadic<Tazza_TensorOf<[I1, F32, F64], "bools, f32 or f64">>;

// How a product of a query and a key becomes a score; see `tazza.attend`.
defvar Tazza_Scoring = (ins F64Attr:$scale, UnitAttr:$causal,
                            OptionalAttr<F64Attr>:$fill);

def Tazza_HasOwnKernel : NativeOpTrait<"HasOwnKernel"> {
  let cppNamespace = "::mlir::tazza";
}

def Tazza_AttendOp : Tazza_NamedOp<"attend", [Tazza_HasOwnKernel]> {
  let summary = "The primitive behind `tazza.attention`";
  let description = [{
    `masks` are a *bias* of floats to add, then a *mask* of bools, either or both
    of which may be missing. A key's weight is `exp(score - shift) * factor`.
    Derivatives hold those two results constant.

    With `fill` the op is *literal*, and gives the special values of its formula
    spelled out. No key is left out: where the mask is false the score is
    `fill`, and a query whose scores are all -inf gives NaN.

    ```mlir
    %y, %shift, %factor = tazza.attend %q, %k, %v {scale = 0.5}
        : (tensor<5x8xf32>, tensor<7x8xf32>, tensor<7x3xf32>)
        -> (tensor<5x3xf32>, tensor<5xf32>, tensor<5xf32>)
    ```
  }];
  let arguments = !con((ins Tazza_WideFloatTensor:$q, Tazza_WideFloatTensor:$k,
                            Tazza_WideFloatTensor:$v, Tazza_ScoreMasks:$masks),
                       Tazza_Scoring);
  let results = (outs Tazza_WideFloatTensor:$y, Tazza_WideFloatTensor:$shift,
                      Tazza_WideFloatTensor:$factor);
  let extraClassDeclaration = inferenceDeclarations # [{
    /// Builds the op on operands that obey its rule, and gives `y`.
    static Value compose(Composer &c, Value q, Value k, Value v,
                         ValueRange masks, double scale, bool causal,
                         std::optional<double> fill);
    /// The cotangent of the bias, by the formula.
    Value pullBackToBias(Composer &c, Value dy);
  }];
}

def Tazza_AttendGradientOp
    : Tazza_NamedOp<"attend_gradient", [Tazza_HasOwnKernel]> {
  let summary = "The gradients of `tazza.attend`";
  let description = [{
    `shift` and `factor` must be that op's results, and `mean` the sum of
    `y * dy` along each row. They save work, and derivatives ignore them.

    ```mlir
    %dq, %dk, %dv = tazza.attend_gradient %q, %k, %v, %dy, %shift, %factor, %mean
        {scale = 0.5}
        : (tensor<5x8xf32>, tensor<7x8xf32>, tensor<7x3xf32>, tensor<5x3xf32>,
           tensor<5xf32>, tensor<5xf32>, tensor<5xf32>)
        -> (tensor<5x8xf32>, tensor<7x8xf32>, tensor<7x3xf32>)
    ```
  }];
  let arguments = !con((ins Tazza_WideFloatTensor:$q, Tazza_WideFloatTensor:$k,
                            Tazza_WideFloatTensor:$v, Tazza_WideFloatTensor:$dy,
                            Tazza_WideFloatTensor:$shift,
                            Tazza_WideFloatTensor:$factor,
                            Tazza_WideFloatTensor:$mean,
                            Tazza_ScoreMasks:$masks),
                       Tazza_Scoring);
  let results = (outs Tazza_WideFloatTensor:$dq, Tazza_WideFloatTensor:$dk,
                      Tazza_WideFloatTensor:$dv);
}

#endif // TAZZA_DIALECT_ATTENTIONOPS_TD
