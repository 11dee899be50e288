//===- ReductionOps.td - Reductions and scans --------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_REDUCTIONOPS_TD
#define TAZZA_DIALECT_REDUCTIONOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_ReduceOp : Tazza_TensorOp<"reduce"> {
  let summary = "Combines the elements along some axes";
  let description = [{
    The combiners are `sum`, `prod`, `max` and `min`; bools take the last two.
    `axes` ascend, and the result lacks them. No elements give the combiner's
    identity or, with `nonempty`, an error.

    A float32 sum is within 2e-6 times the sum of magnitudes, at any length.
    Half types accumulate in float32. NaN propagates.

    ```mlir
    %y = tazza.reduce <sum> %x along [0, 2] : tensor<2x3x4xf32> -> tensor<3xf32>
    ```
  }];
  let arguments = (ins Tazza_CombinerAttr:$combiner, Tazza_Tensor:$input,
                       DenseI64ArrayAttr:$axes, UnitAttr:$nonempty);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $combiner $input `along` $axes (`nonempty` $nonempty^)?
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Tazza_ScanOp : Tazza_TensorOp<"scan"> {
  let summary = "Running sums, products or extremes along some axes";
  let description = [{
    Each element is the sum of those at or before it on every one of `axes`,
    which ascend; with `reverse`, at or after it. Accuracy is as for a sum.

    `by` names another combiner of `tazza.reduce`, which takes at most one axis.
    Floats are multiplied one after another, so a product overflows only where
    a result does. NaN propagates.

    ```mlir
    %y = tazza.scan %x along [0, 1] : tensor<2x3xf32> -> tensor<2x3xf32>
    %z = tazza.scan %x along [1] by <max> : tensor<2x3xf32> -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_NumberTensor:$input, DenseI64ArrayAttr:$axes,
                       UnitAttr:$reverse, Tazza_CombinerOrSumAttr:$combiner);
  let results = (outs Tazza_NumberTensor:$result);
  let assemblyFormat = [{
    $input `along` $axes (`reverse` $reverse^)? (`by` $combiner^)?
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

#endif // TAZZA_DIALECT_REDUCTIONOPS_TD
