//===- ImageOps.td - Ops on image planes -------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_IMAGEOPS_TD
#define TAZZA_DIALECT_IMAGEOPS_TD

include "tazza/Dialect/Attributes.td"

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
}

#endif // TAZZA_DIALECT_IMAGEOPS_TD
