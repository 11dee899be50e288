//===- ImageOps.td - Ops on image planes -------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_IMAGEOPS_TD
#define TAZZA_DIALECT_IMAGEOPS_TD

include "tazza/Dialect/ChannelOps.td"

def Tazza_IntegralImageOp : Tazza_NamedOp<"integral_image"> {
  let summary = "The summed-area table of each plane";
  let description = [{
    `y[i, j]` is the sum of `x[a, b]` over `a < i` and `b < j`, so `y` has a
    leading row and column of zeros. `axes` names the two axes of a plane, by
    default the last two. Without `dtype`, floats keep their type, and bools
    and integers give `i64`.

    A window's sum is a difference of large entries. For small windows of a
    large float32 image, use `dtype = f64`.

    ```mlir
    %y = tazza.integral_image %x {axes = [0, 1]}
        : (tensor<4x6x3xui8>) -> tensor<5x7x3xi64>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x,
                       OptionalAttr<I64ArrayAttr>:$axes,
                       OptionalAttr<Tazza_DTypeAttrOf<Tazza_Numbers>>:$dtype);
  let results = (outs Tazza_NumberTensor:$y);
  let extraClassDeclaration = inferenceDeclarations # [{
    /// The two axes, ascending and not negative.
    SmallVector<int64_t> getPlane();
  }];
}

def Tazza_Caffe2IntegralImageGradientOp
    : Tazza_NamedOp<"caffe2_integral_image_gradient"> {
  let summary = "Caffe2's IntegralImageGradient, which is not the derivative";
  let description = [{
    `dx[i, j]` is the sum of `dy[a, b]` over `a <= i` and `b <= j`, on the last
    two axes. The derivative of `tazza.integral_image` sums over `a > i` and
    `b > j` instead; this op keeps Caffe2's formula for programs that expect it.
    `x` gives only the shape.

    ```mlir
    %dx = tazza.caffe2_integral_image_gradient %x, %dy
        : (tensor<4x6xf32>, tensor<5x7xf32>) -> tensor<4x6xf32>
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, Tazza_FloatTensor:$dy);
  let results = (outs Tazza_FloatTensor:$dx);
}

def Tazza_ResizeOp : Tazza_NamedOp<"resize"> {
  let summary = "Resamples some axes to the listed sizes";
  let description = [{
    Those are the last axes, or in NHWC the last ahead of the channels. Element
    i of n, taken from m, lies at `(i + 0.5) * m / n - 0.5`, or with
    `align_corners` at `i * (m - 1) / (n - 1)`. Edges repeat. `nearest` takes
    element `i * m / n`, rounded down, and is the one mode for any element type.

    `antialias` widens the filter by the factor that an axis shrinks by, and
    leaves out what lies past an edge. The cubic filter then has the parameter
    -0.5, and else -0.75. An element whose weight is zero is left out too.

    ```mlir
    %y = tazza.resize %x to [8, %n] {mode = "cubic"}
        : tensor<1x3x4x6xf32> -> tensor<1x3x8x?xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes,
                       DefaultValuedStrAttr<Tazza_OneOfStrAttr<
                           ["nearest", "linear", "cubic"]>, "linear">:$mode,
                       UnitAttr:$align_corners, UnitAttr:$antialias,
                       Tazza_OrderAttr:$order);
  let results = (outs Tazza_Tensor:$y);
  let assemblyFormat = [{
    $x `to` custom<DynamicIndexList>($sizes, $static_sizes)
    attr-dict `:` type($x) `->` type($y)
  }];
}

#endif // TAZZA_DIALECT_IMAGEOPS_TD
