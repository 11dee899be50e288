//===- QuantizationOps.td - Quantization -------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_QUANTIZATIONOPS_TD
#define TAZZA_DIALECT_QUANTIZATIONOPS_TD

include "tazza/Dialect/Attributes.td"

// `ui8` when absent.
def Tazza_QuantizedDTypeAttr : OptionalAttr<Tazza_DTypeAttrOf<[UI8, I8]>>;
def Tazza_RoundingModeAttr
    : DefaultValuedStrAttr<Tazza_OneOfStrAttr<["onnx", "dnnlowp"]>, "onnx">;

def Tazza_QuantizedTensor : Tazza_TensorOf<[UI8, I8], "ui8 or i8">;
def Tazza_ZeroPointTensor : Tazza_TensorOf<[I32], "i32">;

def Tazza_ChooseQParamsOp : Tazza_NamedOp<"choose_qparams"> {
  let summary = "Chooses a scale and zero point from the data's range";
  let description = [{
    Follows DNNLOWP, in float32, ignoring values that are not finite. The range
    always includes 0, and the scale is finite and at least 6.1e-5. With `axis`
    each index along it gets its own pair; without, the results have rank 0.

    `symmetric` centres the zero point where the data has both signs.
    `power_of_two` rounds the scale up to one. `precision` uses only that many
    bits. For `dtype = i8`, the zero point is that for `ui8` less half the range.

    ```mlir
    %scale, %zero_point = tazza.choose_qparams %x {axis = 1}
        : (tensor<8x3xf32>) -> (tensor<3xf32>, tensor<3xi32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_QuantizedDTypeAttr:$dtype,
      OptionalAttr<I64Attr>:$axis,
      DefaultValuedAttr<BoolAttr, "false">:$symmetric,
      DefaultValuedAttr<BoolAttr, "false">:$power_of_two,
      DefaultValuedAttr<I64Attr, "8">:$precision);
  let results = (outs Tazza_TensorOf<[F32], "f32">:$scale,
                      Tazza_ZeroPointTensor:$zero_point);
}

class Tazza_QuantizingOp<string mnemonic> : Tazza_NamedOp<mnemonic> {
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_FloatTensor:$scale,
      Tazza_ZeroPointTensor:$zero_point, Tazza_QuantizedDTypeAttr:$dtype,
      OptionalAttr<I64Attr>:$axis, Tazza_RoundingModeAttr:$mode);
}

def Tazza_QuantizeOp : Tazza_QuantizingOp<"quantize"> {
  let summary = "Rounds floats to bytes";
  let description = [{
    `x` and `scale` have one element type. `scale` and `zero_point` are vectors
    along `axis`, or have rank 0 without it. Both modes round ties to even and
    saturate to `dtype`, by default `ui8`.

    - `onnx`: `round(x / scale) + zero_point`. NaN gives the zero point.
    - `dnnlowp`: `round(fma(x, 1 / scale, zero_point))` in float32. NaN gives
      the greatest value.

    ```mlir
    %q = tazza.quantize %x, %scale, %zero_point {mode = "dnnlowp"}
        : (tensor<8xf32>, tensor<f32>, tensor<i32>) -> tensor<8xui8>
    ```
  }];
  let results = (outs Tazza_QuantizedTensor:$q);
}

def Tazza_DequantizeOp : Tazza_NamedOp<"dequantize"> {
  let summary = "Turns bytes back into floats";
  let description = [{
    `scale * (q - zero_point)`, subtracting as integers. The result has the
    element type of `scale`.

    ```mlir
    %x = tazza.dequantize %q, %scale, %zero_point
        : (tensor<8xui8>, tensor<f32>, tensor<i32>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins Tazza_QuantizedTensor:$q, Tazza_FloatTensor:$scale,
      Tazza_ZeroPointTensor:$zero_point, OptionalAttr<I64Attr>:$axis);
  let results = (outs Tazza_FloatTensor:$x);
}

def Tazza_FakeQuantizeOp : Tazza_QuantizingOp<"fake_quantize"> {
  let summary = "Quantizes, then dequantizes";
  let description = [{
    ```mlir
    %y = tazza.fake_quantize %x, %scale, %zero_point {dtype = i8}
        : (tensor<8xf32>, tensor<f32>, tensor<i32>) -> tensor<8xf32>
    ```
  }];
  let results = (outs Tazza_FloatTensor:$y);
  let extraClassDeclaration = inferenceDeclarations # [{
    /// The axes of `x` that have parameters of their own: one or none.
    SmallVector<int64_t, 1> getParameterAxes();
  }];
}

#endif // TAZZA_DIALECT_QUANTIZATIONOPS_TD
