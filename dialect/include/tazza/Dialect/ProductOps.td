//===- ProductOps.td - Products and windows ----------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_PRODUCTOPS_TD
#define TAZZA_DIALECT_PRODUCTOPS_TD

include "tazza/Dialect/ChannelOps.td"

def Tazza_ContractOp : Tazza_TensorOp<"contract"> {
  let summary = "Multiplies two tensors, and sums over some axes";
  let description = [{
    Each axis of an operand has a label, which that operand uses once. Labels
    below `rank` are the result's axes, and come from either operand or both.
    The others follow without a gap, are in both operands, and are summed over.

    A `mask` has the shape of `lhs`. Terms where it is false are left out, so
    unlike a zero it keeps an infinity in `rhs` from making a NaN.

    Floats may be multiplied and added with one rounding, and in any order. A
    float32 result is within 1e-4 times the sum of its terms' magnitudes, at any
    depth. Half types accumulate in float32, integers wrap, and bools give
    whether any term is true.

    With `bytes`, each i32 holds four factors, as `tazza.join_bytes` puts them:
    unsigned ones in `lhs`, and signed ones in `rhs`. A term is then the sum of
    four products.

    ```mlir
    %y = tazza.contract %a [0, 2], %b [2, 1] rank 2
        : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$lhs, Tazza_Tensor:$rhs,
                       Optional<Tazza_BoolTensor>:$mask,
                       DenseI64ArrayAttr:$lhs_labels,
                       DenseI64ArrayAttr:$rhs_labels, I64Attr:$rank,
                       UnitAttr:$bytes);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $lhs $lhs_labels `,` $rhs $rhs_labels (`mask` $mask^)? `rank` $rank
    attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = inferenceDeclarations # [{
    /// Of operand 0 or 1.
    ArrayRef<int64_t> getLabels(unsigned operand) {
      return operand == 0 ? getLhsLabels() : getRhsLabels();
    }
    SmallVector<int64_t> getResultLabels();
    /// The axes of `lhs` that are summed over, in the order of their labels.
    SmallVector<int64_t> getSummedAxes();
  }];
}

def Tazza_WindowsOp : Tazza_TensorOp<"windows", [AttrSizedOperandSegments]> {
  let summary = "Slides a window along some axes";
  let description = [{
    Each of `axes`, which ascend, comes to number `counts` windows, and the
    windows' own axes follow all others. Element k of window i is element
    `i * stride + k * dilation` of the input, which must be in range.

    The windows reach memory only as a function's result.

    ```mlir
    %y = tazza.windows %x along [0] counts [4] window [3] strides [2]
        dilations [1] : tensor<9x5xf32> -> tensor<4x5x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, Variadic<Index>:$counts,
                       Variadic<Index>:$window, DenseI64ArrayAttr:$axes,
                       DenseI64ArrayAttr:$static_counts,
                       DenseI64ArrayAttr:$static_window,
                       DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `along` $axes
    `counts` custom<DynamicIndexList>($counts, $static_counts)
    `window` custom<DynamicIndexList>($window, $static_window)
    `strides` $strides `dilations` $dilations
    attr-dict `:` type($input) `->` type($result)
  }];
}

def Tazza_OverlapAddOp : Tazza_TensorOp<"overlap_add"> {
  let summary = "Sums windows where they overlap: the transpose of `windows`";
  let description = [{
    The input is laid out as the result of `tazza.windows`. In the result,
    `axes` have the listed sizes, and each element is the sum of those that a
    window would take from it.

    Where the input is a `tazza.contract`, as in a convolution's gradient, the
    two are computed together, and no zero is multiplied for a stride.

    ```mlir
    %y = tazza.overlap_add %x along [0] to [9] strides [2] dilations [1]
        : tensor<4x5x3xf32> -> tensor<9x5xf32>
    ```
  }];
  let arguments = (ins Tazza_NumberTensor:$input, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$static_sizes,
                       DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations);
  let results = (outs Tazza_NumberTensor:$result);
  let assemblyFormat = [{
    $input `along` $axes `to` custom<DynamicIndexList>($sizes, $static_sizes)
    `strides` $strides `dilations` $dilations
    attr-dict `:` type($input) `->` type($result)
  }];
}

def Tazza_JoinPanelsOp : Tazza_TensorOp<"join_panels"> {
  let summary = "Reads a tensor that is stored in panels";
  let description = [{
    The input's last axis runs across a panel, and `axis` numbers the panels.
    The result has the first `size` elements of the two together at `axis`.
    The compiler stores a product's constant operand so.

    ```mlir
    %y = tazza.join_panels %x along 0 size 20
        : tensor<2x7x16xf32> -> tensor<20x7xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, I64Attr:$axis, I64Attr:$size);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `along` $axis `size` $size
    attr-dict `:` type($input) `->` type($result)
  }];
  let extraClassDeclaration = inferenceDeclarations # [{
    /// The inverse, which fills the panels up with zeros.
    static Value split(Composer &c, Value tensor, int64_t axis, Size numPanels,
                       Size width);
  }];
}

def Tazza_JoinBytesOp : Tazza_TensorOp<"join_bytes"> {
  let summary = "Makes a word of every four bytes along an axis";
  let description = [{
    The first of the four is the least significant. The size of `axis` must be a
    multiple of 4. The compiler forms the factors of an 8-bit product so.

    ```mlir
    %y = tazza.join_bytes %x along 1 : tensor<2x8xui8> -> tensor<2x2xi32>
    ```
  }];
  let arguments = (ins Tazza_TensorOf<[UI8, I8], "ui8 or i8">:$input,
                       I64Attr:$axis);
  let results = (outs Tazza_TensorOf<[I32], "i32">:$result);
  let assemblyFormat = [{
    $input `along` $axis attr-dict `:` type($input) `->` type($result)
  }];
  let extraClassDeclaration = inferenceDeclarations # [{
    static constexpr int64_t kNumBytes = 4;
  }];
}

class Tazza_ConvolutionOp<string mnemonic> : Tazza_NamedOp<mnemonic> {
  dag inputs = (ins Tazza_NumberTensor:$x, Tazza_NumberTensor:$filters,
                    Optional<Tazza_NumberTensor>:$bias,
                    OptionalAttr<DenseI64ArrayAttr>:$strides,
                    OptionalAttr<DenseI64ArrayAttr>:$dilations,
                    OptionalAttr<DenseI64ArrayAttr>:$low,
                    OptionalAttr<DenseI64ArrayAttr>:$high, UnitAttr:$same,
                    DefaultValuedAttr<I64Attr, "1">:$groups,
                    Tazza_OrderAttr:$order);
  let arguments = inputs;
  let results = (outs Tazza_NumberTensor:$y);
}

def Tazza_ConvOp : Tazza_ConvolutionOp<"conv"> {
  let summary = "A convolution over 1 to 3 axes, without a flip";
  let description = [{
    `x` has samples and channels beside those axes. `filters` are
    (out, in / groups, window...), or in NHWC (out, window..., in / groups).
    `strides` and `dilations` default to 1. `low` and `high` pad each axis with
    zeros. `same` pads instead so that there are `ceil(size / stride)` windows,
    with any odd element at the end. Accuracy is as for `tazza.contract`.

    ```mlir
    %y = tazza.conv %x, %filters {low = array<i64: 1>, high = array<i64: 1>}
        : (tensor<1x4x7xf32>, tensor<8x4x3xf32>) -> tensor<1x8x7xf32>
    ```
  }];
}

def Tazza_ConvTransposeOp : Tazza_ConvolutionOp<"conv_transpose"> {
  let summary = "The transpose of `tazza.conv`";
  let description = [{
    `filters` are (in, out / groups, window...), or in NHWC
    (in, window..., out / groups). `low` and `high` are cut from the result, and
    `output_padding`, which is below the stride or the dilation, is added at its
    end. `same` cuts it to `size * stride` instead, with any odd element from
    the end.

    ```mlir
    %y = tazza.conv_transpose %x, %filters {strides = array<i64: 2>}
        : (tensor<1x4x7xf32>, tensor<4x8x3xf32>) -> tensor<1x8x15xf32>
    ```
  }];
  let arguments = !con(inputs,
      (ins OptionalAttr<DenseI64ArrayAttr>:$output_padding));
}

#endif // TAZZA_DIALECT_PRODUCTOPS_TD
