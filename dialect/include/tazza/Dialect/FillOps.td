//===- FillOps.td - Fills ----------------------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_FILLOPS_TD
#define TAZZA_DIALECT_FILLOPS_TD

include "tazza/Dialect/Attributes.td"

// A fill lists its shape, then its operands.
class Tazza_FillOp<string mnemonic, dag parameters, Type result>
    : Tazza_NamedOp<mnemonic> {
  let arguments = !con(parameters, (ins Variadic<Index>:$sizes,
                                        DenseI64ArrayAttr:$static_sizes));
  let results = (outs result:$result);
}

class Tazza_FillFormat<list<string> operands, string options = ""> {
  string value = "custom<DynamicIndexList>($sizes, $static_sizes) " # options #
      !interleave(!foreach(name, operands, "$" # name), " `,` ") #
      " attr-dict `:` `(` " #
      !interleave(!foreach(name, operands, "type($" # name # ")"), " `,` ") #
      " `)` `->` type($result)";
}

def Tazza_ConstantFillOp
    : Tazza_FillOp<"constant_fill", (ins Tazza_Tensor:$value), Tazza_Tensor> {
  let summary = "One value everywhere";
  let description = [{
    ```mlir
    %y = tazza.constant_fill [%n, 3] %value : (tensor<f32>) -> tensor<?x3xf32>
    ```
  }];
  let assemblyFormat = Tazza_FillFormat<["value"]>.value;
}

def Tazza_DiagonalFillOp
    : Tazza_FillOp<"diagonal_fill", (ins Tazza_Tensor:$value), Tazza_Tensor> {
  let summary = "A value where all indices are equal, and zero elsewhere";
  let description = [{
    The rank and the sizes may be any. The diagonal does not wrap.

    ```mlir
    %y = tazza.diagonal_fill [%n, 3] %value : (tensor<f32>) -> tensor<?x3xf32>
    ```
  }];
  let assemblyFormat = Tazza_FillFormat<["value"]>.value;
}

def Tazza_RangeFillOp
    : Tazza_FillOp<"range_fill", (ins Tazza_DTypeAttr:$dtype), Tazza_Tensor> {
  let summary = "Each element's row-major index";
  let description = [{
    ```mlir
    %y = tazza.range_fill [%n, 3] {dtype = f32} : tensor<?x3xf32>
    ```
  }];
  let assemblyFormat = [{
    custom<DynamicIndexList>($sizes, $static_sizes) attr-dict `:` type($result)
  }];
}

def Tazza_LengthsRangeFillOp : Tazza_NamedOp<"lengths_range_fill"> {
  let summary = "0 to n - 1 for each length n, joined";
  let description = [{
    The result's size is the sum of the lengths. A negative length is an error.

    ```mlir
    %y = tazza.lengths_range_fill %lengths {dtype = i32}
        : (tensor<4xi32>) -> tensor<?xi32>
    ```
  }];
  let arguments = (ins Tazza_IntegerTensor:$lengths, Tazza_DTypeAttr:$dtype);
  let results = (outs Tazza_Tensor:$result);
}

//===----------------------------------------------------------------------===//
// Random fills
//===----------------------------------------------------------------------===//

def Tazza_UInt64Tensor : Tazza_TensorOf<[UI64], "ui64">;

defvar Tazza_StreamOperands = (ins Tazza_UInt64Tensor:$seed,
    Tazza_UInt64Tensor:$stream, Tazza_UInt64Tensor:$offset);
defvar Tazza_StreamNames = ["seed", "stream", "offset"];

def Tazza_RandomBitsOp : Tazza_TensorOp<"random_bits"> {
  let summary = "Words of Philox4x32-10";
  let description = [{
    With `p` the sum of `offset` and an element's row-major index, modulo 2^64,
    the element is word `p % 4` of the block whose key is `seed` and whose
    counter is `p / 4 + (draw << 62) + (stream << 64)`, all little-endian.
    `draw`, from 0 to 3, gives each position further independent words.

    The three operands have one shape, which the result's begins with. Each of
    their elements serves the part of the result that it indexes, and the
    row-major index counts within that part.

    ```mlir
    %y = tazza.random_bits [%n] %seed, %stream, %offset {draw = 0}
        : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<?xui32>
    ```
  }];
  let arguments = !con(Tazza_StreamOperands, (ins Variadic<Index>:$sizes,
      DenseI64ArrayAttr:$static_sizes,
      ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<3>]>:$draw));
  let results = (outs Tazza_TensorOf<[UI32], "ui32">:$result);
  let assemblyFormat = Tazza_FillFormat<Tazza_StreamNames>.value;
}

class Tazza_RandomFillOp<string mnemonic, string what, string note, Type type,
                         string dtype, string first, string second>
    : Tazza_FillOp<mnemonic,
                   !con(!dag(ins, [type, type], [first, second]),
                        Tazza_StreamOperands), type> {
  let summary = what;
  let description = note # " The two parameters both have rank 0, or both the "
      "result's shape.\n\n```mlir\n%y = tazza." # mnemonic # " [%n] %" #
      first # ", %" # second # ", %seed, %stream, %offset\n    : (tensor<" #
      dtype # ">, tensor<" # dtype #
      ">, tensor<ui64>, tensor<ui64>, tensor<ui64>)\n    -> tensor<?x" # dtype #
      ">\n```";
  let assemblyFormat =
      Tazza_FillFormat<[first, second] # Tazza_StreamNames>.value;
}

def Tazza_UniformFillOp : Tazza_RandomFillOp<"uniform_fill",
  "Uniform floats from `min` up to, but below, `max`",
  "Equal bounds give a constant. Bounds that descend, or are not finite, are an "
  "error.", Tazza_FloatTensor, "f32", "min", "max">;

def Tazza_UniformIntFillOp : Tazza_RandomFillOp<"uniform_int_fill",
  "Uniform integers from `min` to `max`, both included",
  "Bounds that descend are an error.", Tazza_IntegerTensor, "i32", "min", "max">;

def Tazza_GaussianFillOp : Tazza_RandomFillOp<"gaussian_fill",
  "Normally distributed floats",
  "A `std` of 0 gives the mean, and a negative one is an error.",
  Tazza_FloatTensor, "f32", "mean", "std">;

def Tazza_BernoulliFillOp : Tazza_FillOp<"bernoulli_fill",
    !con((ins Tazza_FloatTensor:$p), Tazza_StreamOperands), Tazza_BoolTensor> {
  let summary = "Bools that are true with probability `p`";
  let description = [{
    An element is true where a float64 `uniform_fill` from 0 to 1 is below `p`,
    which has rank 0 or the result's shape. A `p` outside [0, 1] is an error.

    ```mlir
    %y = tazza.bernoulli_fill [%n] %p, %seed, %stream, %offset
        : (tensor<f32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
        -> tensor<?xi1>
    ```
  }];
  let assemblyFormat = Tazza_FillFormat<["p"] # Tazza_StreamNames>.value;
}

def Tazza_CategoricalFillOp : Tazza_FillOp<"categorical_fill",
    !con((ins Tazza_FloatTensor:$logits), Tazza_StreamOperands),
    Tazza_Int64Tensor> {
  let summary = "Indices, each as likely as the softmax of `logits` says";
  let description = [{
    The last axis of `logits` runs over the categories, and its others are the
    last axes of the result. An element is the first category whose cumulative
    probability exceeds a float64 `uniform_fill` from 0 to 1. A logit of -inf is
    never drawn. A row whose greatest logit is not finite is an error.

    ```mlir
    %y = tazza.categorical_fill [%n, 4] %logits, %seed, %stream, %offset
        : (tensor<4x9xf32>, tensor<ui64>, tensor<ui64>, tensor<ui64>)
        -> tensor<?x4xi64>
    ```
  }];
  let assemblyFormat = Tazza_FillFormat<["logits"] # Tazza_StreamNames>.value;
}

def Tazza_PermutationFillOp
    : Tazza_FillOp<"permutation_fill", Tazza_StreamOperands,
                   Tazza_Int64Tensor> {
  let summary = "The indices of the last axis, shuffled afresh in each row";
  let description = [{
    A row is the stable order of its positions' keys, each of which is 64 bits:
    draw 0 of `random_bits` above draw 1.

    ```mlir
    %y = tazza.permutation_fill [%n] %seed, %stream, %offset
        : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> tensor<?xi64>
    ```
  }];
  let assemblyFormat = Tazza_FillFormat<Tazza_StreamNames>.value;
}

class Tazza_InitializerOp<string mnemonic, string what, string axis>
    : Tazza_NamedOp<mnemonic, [AttrSizedOperandSegments]> {
  let summary = what;
  let description = "The fan is the number of elements over the size of axis " #
      axis # ", unless it is given, as it must be for a shard.\n\n```mlir\n" #
      "%y = tazza." # mnemonic # " [8, 3] fan %n %seed, %stream, %offset " #
      "{dtype = f32}\n    : (tensor<ui64>, tensor<ui64>, tensor<ui64>) -> " #
      "tensor<8x3xf32>\n```";
  let arguments = !con(Tazza_StreamOperands, (ins Variadic<Index>:$sizes,
      Optional<Index>:$fan, DenseI64ArrayAttr:$static_sizes,
      Tazza_DTypeAttrOf<Tazza_Floats>:$dtype));
  let results = (outs Tazza_FloatTensor:$result);
  let assemblyFormat = 
      Tazza_FillFormat<Tazza_StreamNames, "(`fan` $fan^)? ">.value;
}

def Tazza_XavierFillOp : Tazza_InitializerOp<"xavier_fill",
  "Uniform floats within sqrt(3 / fan) of 0", "0">;
def Tazza_MSRAFillOp : Tazza_InitializerOp<"msra_fill",
  "Normal floats of mean 0 and variance 2 / fan", "1">;

#endif // TAZZA_DIALECT_FILLOPS_TD
