//===- IndexingOps.td - Primitives that move elements ------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_INDEXINGOPS_TD
#define TAZZA_DIALECT_INDEXINGOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_BroadcastOp : Tazza_TensorOp<"broadcast"> {
  let summary = "Repeats a tensor along new axes";
  let description = [{
    The input's axes become the result's `axes`, which ascend, and keep their
    sizes. To stretch an axis of size 1, reshape it away first.

    ```mlir
    %y = tazza.broadcast %x along [1] to [%n, 3] : tensor<3xf32> -> tensor<?x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, DenseI64ArrayAttr:$axes,
                       Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `along` $axes `to` custom<DynamicIndexList>($sizes, $static_sizes)
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_ReshapeOp : Tazza_TensorOp<"reshape"> {
  let summary = "Gives the same elements, in row-major order, another shape";
  let description = [{
    ```mlir
    %y = tazza.reshape %x to [%n, 2, 3] : tensor<?x6xf32> -> tensor<?x2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `to` custom<DynamicIndexList>($sizes, $static_sizes)
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_TransposeOp : Tazza_TensorOp<"transpose"> {
  let summary = "Permutes the axes";
  let description = [{
    Axis i of the result is axis `permutation[i]` of the input.

    ```mlir
    %y = tazza.transpose %x by [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `by` $permutation attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_SliceOp : Tazza_TensorOp<"slice", [AttrSizedOperandSegments]> {
  let summary = "Takes evenly spaced elements of each axis";
  let description = [{
    Index i of the result is index `offset + i * step` of the input, which must
    be in range. Steps are positive.

    ```mlir
    %y = tazza.slice %x offsets [1] sizes [%n] steps [2]
        : tensor<?xf32> -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, Variadic<Index>:$offsets,
                       Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$static_sizes,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `offsets` custom<DynamicIndexList>($offsets, $static_offsets)
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes) `steps` $steps
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_UpdateSliceOp : Tazza_TensorOp<"update_slice"> {
  let summary = "Assigns to evenly spaced elements of each axis";
  let description = [{
    The result is `input`, but with index i of `update` at index
    `offset + i * step`, which must be in range. Steps are positive. If nothing
    reads `input` later, this costs only the elements of `update`.

    ```mlir
    %y = tazza.update_slice %row into %x offsets [%i, 0] steps [1, 1]
        : (tensor<1x4xf32>, tensor<9x4xf32>) -> tensor<9x4xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$update, Tazza_Tensor:$input,
                       Variadic<Index>:$offsets,
                       DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$steps);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $update `into` $input
    `offsets` custom<DynamicIndexList>($offsets, $static_offsets) `steps` $steps
    attr-dict `:` `(` type($update) `,` type($input) `)` `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_FlipOp : Tazza_TensorOp<"flip"> {
  let summary = "Reverses some axes";
  let description = [{
    ```mlir
    %y = tazza.flip %x along [1] : tensor<2x3xf32> -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `along` $axes attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_PadOp : Tazza_TensorOp<"pad", [AttrSizedOperandSegments]> {
  let summary = "Surrounds a tensor with a value";
  let description = [{
    `low` and `high` count the elements added before and after each axis, and
    are not negative. `value` has rank 0.

    ```mlir
    %y = tazza.pad %x with %zero low [1] high [%n]
        : (tensor<4xf32>, tensor<f32>) -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, Tazza_Tensor:$value,
                       Variadic<Index>:$low, Variadic<Index>:$high,
                       DenseI64ArrayAttr:$static_low,
                       DenseI64ArrayAttr:$static_high);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `with` $value `low` custom<DynamicIndexList>($low, $static_low)
    `high` custom<DynamicIndexList>($high, $static_high)
    attr-dict `:` `(` type($input) `,` type($value) `)` `->` type($result)
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
  let extraClassDeclaration = inferenceDeclarations # [{
    /// The part of the rule that all ways of padding share.
    static LogicalResult inferPadded(ShapeRule &rule, Value input,
                                     const Shape &low, const Shape &high);
  }];
}

def Tazza_ConcatenateOp : Tazza_TensorOp<"concatenate"> {
  let summary = "Joins tensors along an axis";
  let description = [{
    ```mlir
    %y = tazza.concatenate %a, %b along 0
        : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<6x3xf32>
    ```
  }];
  let arguments = (ins Variadic<Tazza_Tensor>:$inputs, I64Attr:$axis);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $inputs `along` $axis attr-dict `:` functional-type(operands, results)
  }];
  let hasFolder = 1;
}

def Tazza_GatherOp : Tazza_TensorOp<"gather"> {
  let summary = "Picks positions along an axis";
  let description = [{
    The axes of `indices` take the place of `axis`. Indices are clamped to the
    axis, so nothing is ever read out of bounds.

    ```mlir
    %y = tazza.gather %x[%indices] along 0
        : (tensor<9x3xf32>, tensor<2xi64>) -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$input, Tazza_Int64Tensor:$indices,
                       I64Attr:$axis);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `[` $indices `]` `along` $axis
    attr-dict `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = inferenceDeclarations # [{
    /// The rule, for ops that decompose to this one.
    static LogicalResult inferPicked(ShapeRule &rule, Value input,
                                     Value indices, int64_t axis);
  }];
}

def Tazza_ScatterOp : Tazza_TensorOp<"scatter"> {
  let summary = "Assigns to given positions, or combines with what is there";
  let description = [{
    The result is `input`, but with `updates[i, k, j]` at `[i, indices[k], j]`.
    Where an index repeats, the last k wins. Indices are clamped to the axis.

    `by` names a combiner of `tazza.reduce`. Each update is then combined with
    the element that it lands on, in the order of k and in their own type.

    ```mlir
    %y = tazza.scatter %updates, %indices, %x
        : (tensor<1x4x3xf32>, tensor<4xi64>, tensor<1x9x3xf32>)
        -> tensor<1x9x3xf32>
    %z = tazza.scatter %updates, %indices, %x by <max>
        : (tensor<1x4x3xf32>, tensor<4xi64>, tensor<1x9x3xf32>)
        -> tensor<1x9x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$updates, Tazza_Int64Tensor:$indices,
                       Tazza_Tensor:$input,
                       OptionalAttr<Tazza_CombinerAttr>:$combiner);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    operands (`by` $combiner^)? attr-dict `:` functional-type(operands, results)
  }];
  let builders = [OpBuilder<(ins "TypeRange":$types, "Value":$updates,
      "Value":$indices, "Value":$input,
      CArg<"std::optional<Combiner>", "std::nullopt">:$combiner), [{
    build($_builder, $_state, types, updates, indices, input,
          combiner ? CombinerAttr::get($_builder.getContext(), *combiner)
                   : CombinerAttr());
  }]>];
}

def Tazza_TotalTensor : Tazza_TensorOf<[F64, I64], "f64 or i64">;

def Tazza_ScatterAddOp : Tazza_TensorOp<"scatter_add"> {
  let summary = "Sums terms at given positions: the transpose of a gather";
  let description = [{
    The result has `size` in place of the terms' middle axis. Starting from
    zeros, `terms[i, k, j]` is added to `result[i, indices[k], j]`, in the order
    of k. Indices are clamped to the axis.

    ```mlir
    %y = tazza.scatter_add %terms, %indices, %n
        : (tensor<1x4x3xf64>, tensor<4xi64>, index) -> tensor<1x?x3xf64>
    ```
  }];
  let arguments = (ins Tazza_TotalTensor:$terms, Tazza_Int64Tensor:$indices,
                       Index:$size);
  let results = (outs Tazza_TotalTensor:$result);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results)
  }];
}

def Tazza_JoinRowsOp : Tazza_TensorOp<"join_rows"> {
  let summary = "Joins the leading parts of a matrix's rows";
  let description = [{
    Row i fills the result from `ends[i - 1]`, or 0, up to `ends[i]`. The ends
    ascend to `size`, by at most a row's length at a time. Where they do not,
    elements are unspecified, but nothing is touched out of bounds. The rest of
    each row is never computed.

    ```mlir
    %y = tazza.join_rows %rows, %ends, %n
        : (tensor<4x9xf32>, tensor<4xi64>, index) -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$rows, Tazza_Int64Tensor:$ends, Index:$size);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results)
  }];
}

#endif // TAZZA_DIALECT_INDEXINGOPS_TD
