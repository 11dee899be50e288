//===- ControlFlowOps.td - Branches, loops and batches -----*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_CONTROLFLOWOPS_TD
#define TAZZA_DIALECT_CONTROLFLOWOPS_TD

include "tazza/Dialect/Base.td"

def Tazza_Condition
    : Type<0DTensorOf<[I1]>.predicate, "tensor<i1>", "::mlir::RankedTensorType">,
      BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI1Type())">;

def Tazza_CondOp : Tazza_RegionOp<"cond", [NoRegionArguments]> {
  let summary = "Runs one of two branches";
  let description = [{
    Only the branch that is taken makes its checks. Both yield the same shapes,
    which must not depend on data that a branch computes.

    ```mlir
    %y = tazza.cond %is_large -> tensor<4xf32> {
      %root = tazza.sqrt %x : tensor<4xf32>
      tazza.yield %root : tensor<4xf32>
    } else {
      tazza.yield %x : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Tazza_Condition:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition attr-dict-with-keyword (`->` type($results)^)?
    $thenRegion `else` $elseRegion
  }];
}

def Tazza_WhileLoopOp : Tazza_RegionOp<"while_loop"> {
  let summary = "Repeats a step for as long as a condition holds";
  let description = [{
    Both regions take the carries. The first yields a bool of rank 0, and the
    second the next carries, whose shapes stay the same.

    ```mlir
    %y = tazza.while_loop carry(%x : tensor<f32>) -> tensor<f32> {
    ^bb0(%now: tensor<f32>):
      %goes_on = tazza.compare <lt> %now, %limit
          : (tensor<f32>, tensor<f32>) -> tensor<i1>
      tazza.yield %goes_on : tensor<i1>
    } do {
    ^bb0(%now: tensor<f32>):
      %next = tazza.add %now, %now : tensor<f32>
      tazza.yield %next : tensor<f32>
    }
    ```
  }];
  let arguments = (ins Variadic<Tazza_Tensor>:$inits);
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`carry` `(` $inits^ `:` type($inits) `)`)? attr-dict-with-keyword
    (`->` type($results)^)? $condition `do` $body
  }];
}

def Tazza_ForiLoopOp : Tazza_RegionOp<"fori_loop", [AttrSizedOperandSegments]> {
  let summary = "Repeats a step, along the first axis of some tensors";
  let description = [{
    The body takes its index, the carries, and that row of each of `sequences`,
    which have `length` rows. It yields the next carries, whose shapes stay the
    same, and then any outputs. The results are the last carries, and each
    output stacked along a new first axis. An output has the same shape in every
    step.

    The index counts up from 0 or, with `reverse`, down to 0.

    ```mlir
    %total, %sums = tazza.fori_loop %n carry(%zero : tensor<f32>)
        over(%x : tensor<?xf32>) -> tensor<f32>, tensor<?xf32> {
    ^bb0(%i: index, %sum: tensor<f32>, %term: tensor<f32>):
      %next = tazza.add %sum, %term : tensor<f32>
      tazza.yield %next, %next : tensor<f32>, tensor<f32>
    }
    ```
  }];
  let arguments = (ins Index:$length, Variadic<Tazza_Tensor>:$inits,
                       Variadic<Tazza_Tensor>:$sequences, UnitAttr:$reverse);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $length (`reverse` $reverse^)?
    (`carry` `(` $inits^ `:` type($inits) `)`)?
    (`over` `(` $sequences^ `:` type($sequences) `)`)?
    attr-dict-with-keyword (`->` type($results)^)? $region
  }];
  let extraClassDeclaration = inferenceDeclarations # [{
    BlockArgument getIndex() { return getBody()->getArgument(0); }
    Block::BlockArgListType getCarries() {
      return getBody()->getArguments().slice(1, getInits().size());
    }
    Block::BlockArgListType getRows() {
      return getBody()->getArguments().take_back(getSequences().size());
    }
  }];
}

def Tazza_VmapOp : Tazza_RegionOp<"vmap"> {
  let summary = "Asks for its body on every row of a batch at once";
  let description = [{
    The body takes the number of its row, as a `tensor<i64>`, and that row of
    each of `inputs`, which have `size` rows. What it yields is stacked along a
    new first axis. What it reads from outside is the same for all rows.

    `shared` lists the results that are not stacked. It is an error if one of
    them depends on the row.

    ```mlir
    %y = tazza.vmap %n over(%x : tensor<?x4xf32>) -> tensor<?xf32> {
    ^bb0(%number: tensor<i64>, %row: tensor<4xf32>):
      %sum = tazza.reduce <sum> %row along [0] : tensor<4xf32> -> tensor<f32>
      tazza.yield %sum : tensor<f32>
    }
    ```
  }];
  let arguments = (ins Index:$size, Variadic<Tazza_Tensor>:$inputs,
      DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$shared);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $size (`over` `(` $inputs^ `:` type($inputs) `)`)?
    attr-dict-with-keyword (`->` type($results)^)? $region
  }];
}

def Tazza_YieldOp : Tazza_Op<"yield", [Pure, Terminator]> {
  let summary = "What a region gives";
  let description = "See `tazza.cond` and `tazza.ragged_kernel`.";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

#endif // TAZZA_DIALECT_CONTROLFLOWOPS_TD
