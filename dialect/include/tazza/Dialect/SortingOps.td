//===- SortingOps.td - Sorting, selecting and searching ----*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SORTINGOPS_TD
#define TAZZA_DIALECT_SORTINGOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_KeyTensor
    : Tazza_TensorOf<[I32, I64, F32, F64], "i32, i64, f32 or f64">;

def Tazza_OrderOp : Tazza_TensorOp<"order", [AttrSizedOperandSegments]> {
  let summary = "The first elements of each row in order, and their indices";
  let description = [{
    Rows lie along the last axis. The results have `count` elements of each, or
    all. NaN is greater than any number, and -0 equals 0. Equal elements keep
    their order, even if `descending`. A result that is not used costs nothing.

    With `ranks`, a vector that ascends, only those positions are sure to get
    their elements, and the others lie in any order between them. Ranks that do
    not ascend leave the order unspecified.

    A row of a 32-bit type has at most 2^32 elements.

    ```mlir
    %values, %indices = tazza.order %x, %count descending
        : tensor<4x9xf32> -> tensor<4x?xf32>, tensor<4x?xi64>
    ```
  }];
  let arguments = (ins Tazza_KeyTensor:$input, Optional<Index>:$count,
                       Optional<Tazza_Int64Tensor>:$ranks, UnitAttr:$descending);
  let results = (outs Tazza_KeyTensor:$values, Tazza_Int64Tensor:$indices);
  let assemblyFormat = [{
    $input (`,` $count^)? (`ranks` `(` $ranks^ `:` type($ranks) `)`)?
    (`descending` $descending^)? attr-dict `:` type($input)
    `->` type($values) `,` type($indices)
  }];
}

class Tazza_SortingOp<string mnemonic, Type result> : Tazza_NamedOp<mnemonic> {
  let arguments = (ins Tazza_Tensor:$x, I64Attr:$axis, UnitAttr:$descending);
  let results = (outs result:$result);
}

def Tazza_SortOp : Tazza_SortingOp<"sort", Tazza_Tensor> {
  let summary = "Sorts along an axis";
  let description = [{
    NaN is greater than any number, and -0 equals 0. Equal elements keep their
    order, even if `descending`.

    ```mlir
    %y = tazza.sort %x {axis = 1} : (tensor<4x9xf32>) -> tensor<4x9xf32>
    ```
  }];
}

def Tazza_ArgsortOp : Tazza_SortingOp<"argsort", Tazza_Int64Tensor> {
  let summary = "The indices from which `tazza.sort` takes its elements";
  let description = [{
    ```mlir
    %y = tazza.argsort %x {axis = 1, descending}
        : (tensor<4x9xf32>) -> tensor<4x9xi64>
    ```
  }];
}

def Tazza_TopKOp : Tazza_NamedOp<"top_k"> {
  let summary = "The greatest elements along an axis, and their indices";
  let description = [{
    The first `k` of a descending `tazza.sort` or, with `smallest`, of one that
    ascends. So of equal elements it takes the earlier.

    ```mlir
    %values, %indices = tazza.top_k %x, %k {axis = 1}
        : (tensor<4x9xf32>, index) -> (tensor<4x?xf32>, tensor<4x?xi64>)
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x, Index:$k, I64Attr:$axis,
                       UnitAttr:$smallest);
  let results = (outs Tazza_Tensor:$values, Tazza_Int64Tensor:$indices);
}

class Tazza_SelectingOp<string mnemonic> : Tazza_NamedOp<mnemonic> {
  let arguments = (ins Tazza_Tensor:$x, Tazza_Int64Tensor:$ranks, I64Attr:$axis);
  let results = (outs Tazza_Tensor:$values, Tazza_Int64Tensor:$indices);
}

def Tazza_KthValueOp : Tazza_SelectingOp<"kth_value"> {
  let summary = "Some elements of a sort, and their indices";
  let description = [{
    `ranks` is a vector of positions along `axis` of what `tazza.sort` and
    `tazza.argsort` would give. They count from 0, and are clamped to the axis.
    For a few ranks, the time is linear.

    ```mlir
    %values, %indices = tazza.kth_value %x, %ranks {axis = 1}
        : (tensor<4x9xf32>, tensor<2xi64>) -> (tensor<4x2xf32>, tensor<4x2xi64>)
    ```
  }];
}

def Tazza_PartitionOp : Tazza_SelectingOp<"partition"> {
  let summary = "Sorts along an axis only as far as some positions need";
  let description = [{
    Each position in the vector `ranks` gets the element that `tazza.sort` would
    put there. The others lie in any order between those, and `indices` tells
    where each came from. Ranks are clamped to the axis.

    ```mlir
    %values, %indices = tazza.partition %x, %ranks {axis = 1}
        : (tensor<4x9xf32>, tensor<2xi64>) -> (tensor<4x9xf32>, tensor<4x9xi64>)
    ```
  }];
}

def Tazza_SearchSortedOp : Tazza_NamedOp<"searchsorted"> {
  let summary = "Where values would go in sorted rows";
  let description = [{
    The last axis of `sorted` is in the order of `tazza.sort`. Its other axes, if
    any, are also the first of `values`. The result counts the elements of a row
    that are less than a value or, with `right`, not greater. Each takes
    logarithmic time.

    ```mlir
    %y = tazza.searchsorted %sorted, %values {right}
        : (tensor<9xf32>, tensor<2x3xf32>) -> tensor<2x3xi64>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$sorted, Tazza_Tensor:$values,
                       UnitAttr:$right);
  let results = (outs Tazza_Int64Tensor:$result);
}

#endif // TAZZA_DIALECT_SORTINGOPS_TD
