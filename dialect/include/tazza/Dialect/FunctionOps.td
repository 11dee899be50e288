//===- FunctionOps.td - NumPy's and neural functions -------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_FUNCTIONOPS_TD
#define TAZZA_DIALECT_FUNCTIONOPS_TD

include "tazza/Dialect/Attributes.td"

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

class Tazza_UnaryFunctionOp<string mnemonic, string what, Type input,
                            string note, Type result = input,
                            string resultDType = "f32">
    : Tazza_NamedOp<mnemonic> {
  let summary = what;
  let description = note # "\n\n```mlir\n%y = tazza." # mnemonic #
      " %x : (tensor<4xf32>) -> tensor<4x" # resultDType # ">\n```";
  let arguments = (ins input:$x);
  let results = (outs result:$y);
  let extraClassDefinition = inferenceDefinition # [{
    LogicalResult $cppClass::inferShapes(ShapeRule &rule, Adaptor op) {
      return rule.inferPointwise(op.getX(), }] # !if(!eq(resultDType, "i1"),
          "IntegerType::get(op.getX().getContext(), 1)", "Type()") # "); }";
}

def Tazza_SignOp : Tazza_UnaryFunctionOp<"sign", "-1, 0 or 1",
  Tazza_NumberTensor, "NaN propagates.">;
def Tazza_IsNanOp : Tazza_UnaryFunctionOp<"isnan", "Tests for NaN",
  Tazza_FloatTensor, "", Tazza_BoolTensor, "i1">;
def Tazza_IsFiniteOp : Tazza_UnaryFunctionOp<"isfinite",
  "Tests for neither infinity nor NaN", Tazza_FloatTensor, "",
  Tazza_BoolTensor, "i1">;
def Tazza_ReluOp : Tazza_UnaryFunctionOp<"relu", "0 where x < 0, else x",
  Tazza_NumberTensor, "NaN and -0 pass through.">;
def Tazza_SigmoidOp : Tazza_UnaryFunctionOp<"sigmoid", "1 / (1 + exp(-x))",
  Tazza_FloatTensor, "Within 4 ulp over the whole range.">;
def Tazza_RsqrtOp : Tazza_UnaryFunctionOp<"rsqrt", "1 / sqrt(x)",
  Tazza_FloatTensor, "Within 4 ulp over the whole range.">;

def Tazza_ClipOp : Tazza_NamedOp<"clip"> {
  let summary = "Limits to a range";
  let description = [{
    `minimum(maximum(x, min), max)`, so NaN propagates.

    ```mlir
    %y = tazza.clip %x, %min, %max
        : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x, Tazza_Tensor:$min, Tazza_Tensor:$max);
  let results = (outs Tazza_Tensor:$y);
}

//===----------------------------------------------------------------------===//
// Along axes
//===----------------------------------------------------------------------===//

class Tazza_AlongAxesOp<string mnemonic, string what, string note,
                        string resultType>
    : Tazza_NamedOp<mnemonic> {
  let summary = what;
  let description = note # " `axes` ascend.\n\n```mlir\n%y = tazza." # mnemonic
      # " %x {axes = array<i64: 1>} : (tensor<2x3xf32>) -> " # resultType
      # "\n```";
  let arguments = (ins Tazza_FloatTensor:$x, DenseI64ArrayAttr:$axes);
  let results = (outs Tazza_FloatTensor:$y);
}

def Tazza_SoftmaxOp : Tazza_AlongAxesOp<"softmax", "exp(x) / sum(exp(x))",
  "The maximum is subtracted first, so nothing overflows.", "tensor<2x3xf32>">;
def Tazza_LogSoftmaxOp : Tazza_AlongAxesOp<"log_softmax",
  "x - log(sum(exp(x)))",
  "The maximum is subtracted first, so nothing overflows.", "tensor<2x3xf32>">;
def Tazza_LogSumExpOp : Tazza_AlongAxesOp<"logsumexp", "log(sum(exp(x)))",
  "The maximum is subtracted first, so nothing overflows.", "tensor<2xf32>">;
def Tazza_MeanOp : Tazza_AlongAxesOp<"mean", "Mean",
  "The mean of nothing is NaN.", "tensor<2xf32>">;
def Tazza_VarOp : Tazza_AlongAxesOp<"var", "Variance",
  "The squared distances from the mean, summed and divided by their count less "
  "`ddof`. A large mean costs no accuracy.", "tensor<2xf32>"> {
  let arguments = (ins Tazza_FloatTensor:$x, DenseI64ArrayAttr:$axes,
                       DefaultValuedAttr<I64Attr, "0">:$ddof);
}
def Tazza_StdOp : Tazza_AlongAxesOp<"std", "Standard deviation",
  "The square root of the variance, even where that is out of range.",
  "tensor<2xf32>"> {
  let arguments = (ins Tazza_FloatTensor:$x, DenseI64ArrayAttr:$axes,
                       DefaultValuedAttr<I64Attr, "0">:$ddof);
}
def Tazza_NormOp : Tazza_AlongAxesOp<"norm", "Euclidean norm",
  "The squares neither overflow nor underflow.", "tensor<2xf32>">;

def Tazza_StandardizeOp : Tazza_NamedOp<"standardize"> {
  let summary = "Gives mean 0 and variance 1 along some axes";
  let description = [{
    `(x - mean) * inv_std`, where `inv_std` is `1 / sqrt(var + epsilon)`, even
    where the biased variance `var` is out of range. `axes` ascend.

    ```mlir
    %y, %mean, %inv_std = tazza.standardize %x {axes = array<i64: 1>}
        : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>)
    ```
  }];
  let arguments = (ins Tazza_FloatTensor:$x, DenseI64ArrayAttr:$axes,
                       DefaultValuedAttr<F64Attr, "1e-5">:$epsilon);
  let results = (outs Tazza_FloatTensor:$y, Tazza_FloatTensor:$mean,
                      Tazza_FloatTensor:$inv_std);
}

class Tazza_ArgExtremumOp<string mnemonic, string extremum>
    : Tazza_NamedOp<mnemonic> {
  let summary = "The index of the first " # extremum # " along an axis";
  let description = "A NaN counts as the " # extremum #
      ". An empty axis is an error.\n\n```mlir\n%y = tazza." # mnemonic #
      " %x {axis = 1} : (tensor<2x3xf32>) -> tensor<2xi64>\n```";
  let arguments = (ins Tazza_Tensor:$x, I64Attr:$axis);
  let results = (outs Tazza_Int64Tensor:$y);
}

def Tazza_ArgmaxOp : Tazza_ArgExtremumOp<"argmax", "maximum">;
def Tazza_ArgminOp : Tazza_ArgExtremumOp<"argmin", "minimum">;

def Tazza_TakeOp : Tazza_NamedOp<"take"> {
  let summary = "Picks positions along an axis";
  let description = [{
    The axes of `indices` take the place of `axis`. A negative index counts from
    the end, and one out of range is an error.

    ```mlir
    %y = tazza.take %x, %indices {axis = 0}
        : (tensor<9x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x, Tazza_IntegerTensor:$indices,
                       I64Attr:$axis);
  let results = (outs Tazza_Tensor:$y);
}

def Tazza_OneHotOp : Tazza_NamedOp<"one_hot"> {
  let summary = "1 at each index along a new axis, and 0 elsewhere";
  let description = [{
    The new axis is `axis` of the result, and has the one size that is listed.
    An index that is negative or out of range gives only zeros.

    ```mlir
    %y = tazza.one_hot %indices of [10] {axis = 1, dtype = f32}
        : (tensor<4xi32>) -> tensor<4x10xf32>
    ```
  }];
  let arguments = (ins Tazza_IntegerTensor:$indices, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$static_sizes, I64Attr:$axis,
                       Tazza_DTypeAttr:$dtype);
  let results = (outs Tazza_Tensor:$y);
  let assemblyFormat = [{
    $indices `of` custom<DynamicIndexList>($sizes, $static_sizes)
    attr-dict `:` `(` type($indices) `)` `->` type($y)
  }];
}

def Tazza_PadBorderOp : Tazza_NamedOp<"pad_border"> {
  let summary = "Extends a tensor with its own elements";
  let description = [{
    As NumPy's `pad`: `edge` repeats the last element, `reflect` mirrors about
    it, and `symmetric` mirrors with it.

    ```mlir
    %y = tazza.pad_border %x
        {mode = "reflect", low = array<i64: 1>, high = array<i64: 2>}
        : (tensor<4xf32>) -> tensor<7xf32>
    ```
  }];
  let arguments = (ins Tazza_Tensor:$x,
      Tazza_OneOfStrAttr<["edge", "reflect", "symmetric"]>:$mode,
      DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high);
  let results = (outs Tazza_Tensor:$y);
}

#endif // TAZZA_DIALECT_FUNCTIONOPS_TD
