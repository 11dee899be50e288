//===- SourceOps.td - Constants, sizes and checks ----------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SOURCEOPS_TD
#define TAZZA_DIALECT_SOURCEOPS_TD

include "tazza/Dialect/Attributes.td"

def Tazza_ConstantOp : Tazza_TensorOp<"constant", [ConstantLike]> {
  let summary = "A constant tensor";
  let description = [{
    ```mlir
    %y = tazza.constant dense<[1, 2]> : tensor<2xui8>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Tazza_IotaOp : Tazza_TensorOp<"iota"> {
  let summary = "Each element's row-major index";
  let description = [{
    ```mlir
    %y = tazza.iota [%n, 3] : tensor<?x3xi64>
    ```
  }];
  let arguments = (ins Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes);
  let results = (outs Tazza_Int64Tensor:$result);
  let assemblyFormat = [{
    custom<DynamicIndexList>($sizes, $static_sizes) attr-dict `:` type($result)
  }];
}

def Tazza_FromSizeOp : Tazza_TensorOp<"from_size"> {
  let summary = "A size as data";
  let description = [{
    ```mlir
    %y = tazza.from_size %n : tensor<i64>
    ```
  }];
  let arguments = (ins Index:$size);
  let results = (outs Tazza_Int64Tensor:$result);
  let assemblyFormat = "$size attr-dict `:` type($result)";
  let hasFolder = 1;
}

def Tazza_ToSizeOp : Tazza_Op<"to_size", [Pure]> {
  let summary = "Data as a size";
  let description = [{
    This is how shapes and checks come to depend on data. Its operand is
    computed before any result is sized.

    ```mlir
    %m = tazza.to_size %x : tensor<i64>
    ```
  }];
  let arguments = (ins 0DTensorOf<[I64]>:$input);
  let results = (outs Index:$size);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasFolder = 1;
}

def Tazza_CheckOp : Tazza_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition on sizes holds";
  let description = [{
    Each `{}` in the message stands for the next of `values`. `kind` selects
    the status: `value`, `type`, `index` or `nan`. A call makes all of its
    checks before it writes any result.

    ```mlir
    tazza.check %ok, <value> "expected an even size, not {}" (%n)
    ```
  }];
  let arguments = (ins I1:$condition, Tazza_ErrorKindAttr:$kind,
                       StrAttr:$message, Variadic<Index>:$values);
  let assemblyFormat = [{
    $condition `,` $kind $message (` ` `(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

#endif // TAZZA_DIALECT_SOURCEOPS_TD
