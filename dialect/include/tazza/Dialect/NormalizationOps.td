//===- NormalizationOps.td - Layer, RMS and group norm -----*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_NORMALIZATIONOPS_TD
#define TAZZA_DIALECT_NORMALIZATIONOPS_TD

include "tazza/Dialect/ChannelOps.td"

class Tazza_NormOpWithAffine<string mnemonic>
    : Tazza_NamedOp<mnemonic, [AttrSizedOperandSegments]> {
  dag inputs = (ins Tazza_FloatTensor:$x, Optional<Tazza_FloatTensor>:$scale,
                    Optional<Tazza_FloatTensor>:$bias,
                    DefaultValuedAttr<F64Attr, "1e-5">:$epsilon);
  let results = (outs Tazza_FloatTensor:$y, Tazza_FloatTensor:$mean,
                      Tazza_FloatTensor:$inv_std);
  let assemblyFormat = [{
    $x (`scale` $scale^)? (`bias` $bias^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def Tazza_LayerNormOp : Tazza_NormOpWithAffine<"layer_norm"> {
  let summary = "Standardizes along some axes, then scales and shifts";
  let description = [{
    `tazza.standardize`, times `scale` and plus `bias`. Each of those may be
    left out, and has the sizes of `axes`, which ascend.

    ```mlir
    %y, %mean, %inv_std = tazza.layer_norm %x scale %w bias %b
        {axes = array<i64: 1>} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
        -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
    ```
  }];
  let arguments = !con(inputs, (ins DenseI64ArrayAttr:$axes));
}

def Tazza_GroupNormOp : Tazza_NormOpWithAffine<"group_norm"> {
  let summary = "Standardizes groups of channels, then scales and shifts";
  let description = [{
    Each sample's channels form `groups` equal runs, each with its own `mean`
    and `inv_std`. `scale` and `bias` have a value for each channel, and either
    may be left out. The rank is from 2 to 15.

    ```mlir
    %y, %mean, %inv_std = tazza.group_norm %x scale %w {groups = 3}
        : (tensor<2x6x5xf32>, tensor<6xf32>)
        -> (tensor<2x6x5xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
    ```
  }];
  let arguments = !con(inputs, (ins I64Attr:$groups, Tazza_OrderAttr:$order));
}

def Tazza_RmsNormOp : Tazza_NamedOp<"rms_norm"> {
  let summary = "Divides by the root mean square along some axes";
  let description = [{
    `x / sqrt(mean(x * x) + epsilon)`, even where the squares are out of range.
    That is multiplied by `scale`, if given, which has the sizes of `axes`.

    ```mlir
    %y = tazza.rms_norm %x, %scale {axes = array<i64: 1>}
        : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Optional<Tazza_FloatTensor>:$scale,
                       DenseI64ArrayAttr:$axes,
                       DefaultValuedAttr<F64Attr, "1e-5">:$epsilon);
  let results = (outs Tazza_FloatTensor:$y);
}

class Tazza_NormGradientOp<string norm> : Tazza_NamedOp<norm # "_gradient"> {
  let summary = "The gradients of `tazza." # norm # "`, from saved statistics";
  dag inputs = (ins Tazza_FloatTensor:$dy, Tazza_FloatTensor:$x,
                    Tazza_FloatTensor:$mean, Tazza_FloatTensor:$inv_std,
                    Optional<Tazza_FloatTensor>:$scale);
  let results = (outs Tazza_FloatTensor:$dx, Tazza_FloatTensor:$dscale,
                      Tazza_FloatTensor:$dbias);
}

def Tazza_LayerNormGradientOp : Tazza_NormGradientOp<"layer_norm"> {
  let description = [{
    For a front end whose backward pass is a program of its own, like PyTorch.

    ```mlir
    %dx, %dscale, %dbias = tazza.layer_norm_gradient %dy, %x, %mean, %inv_std
        {axes = array<i64: 1>}
        : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
        -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
    ```
  }];
  let arguments = !con(inputs, (ins DenseI64ArrayAttr:$axes));
}

def Tazza_GroupNormGradientOp : Tazza_NormGradientOp<"group_norm"> {
  let description = [{
    ```mlir
    %dx, %dscale, %dbias = tazza.group_norm_gradient %dy, %x, %mean, %inv_std
        {groups = 3}
        : (tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x3xf32>, tensor<2x3xf32>)
        -> (tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>)
    ```
  }];
  let arguments = !con(inputs, (ins I64Attr:$groups, Tazza_OrderAttr:$order));
}

#endif // TAZZA_DIALECT_NORMALIZATIONOPS_TD
