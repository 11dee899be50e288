//===- PointwiseOps.td - Elementwise primitives ------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_POINTWISEOPS_TD
#define TAZZA_DIALECT_POINTWISEOPS_TD

include "tazza/Dialect/Attributes.td"

class Tazza_PointwiseOp<string mnemonic>
    : Tazza_TensorOp<mnemonic, [Tazza_PointwiseOpInterface]> {
  code ruleBody = "return rule.inferPointwise(op.getOperands());";
  code ruleDefinition =
      "LogicalResult $cppClass::inferShapes(ShapeRule &rule, Adaptor op) {" #
      ruleBody # "}";
  let extraClassDefinition = inferenceDefinition # ruleDefinition;
}

// Operands and result all have one element type.
class Tazza_UniformOp<string mnemonic, string what, dag operands, Type type,
                      string note, string example>
    : Tazza_PointwiseOp<mnemonic> {
  let summary = what;
  let description = note # "\n\n```mlir\n%y = tazza." # mnemonic # " " #
                    example # "\n```";
  let arguments = operands;
  let results = (outs type:$result);
  let extraClassDefinition = inferenceDefinition # ruleDefinition # [{
    ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {
      return parseUniformOp(parser, state);
    }
    void $cppClass::print(OpAsmPrinter &printer) {
      printUniformOp(printer, *this);
    }
  }];
  let hasCustomAssemblyFormat = 1;
}

class Tazza_UnaryOp<string mnemonic, string what, Type type,
                    string note = "", string dtype = "f32">
    : Tazza_UniformOp<mnemonic, what, (ins type:$input), type, note,
                      "%x : tensor<4x" # dtype # ">">;

class Tazza_BinaryOp<string mnemonic, string what, Type type,
                     string note = "", string dtype = "f32">
    : Tazza_UniformOp<mnemonic, what, (ins type:$lhs, type:$rhs), type, note,
                      "%a, %b : tensor<4x" # dtype # ">">;

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

def Tazza_AddOp : Tazza_BinaryOp<"add", "Sum", Tazza_NumberTensor,
  "Integers wrap, here and in every other op.">;
def Tazza_SubtractOp
    : Tazza_BinaryOp<"subtract", "Difference", Tazza_NumberTensor>;
def Tazza_MultiplyOp
    : Tazza_BinaryOp<"multiply", "Product", Tazza_NumberTensor,
  "The product is rounded; it is never contracted with a later addition.">;
def Tazza_DivideOp : Tazza_BinaryOp<"divide", "Quotient", Tazza_FloatTensor>;
def Tazza_FloorDivideOp : Tazza_BinaryOp<"floor_divide",
  "Quotient, rounded down", Tazza_NumberTensor,
  "An integer divided by 0 is 0.">;
def Tazza_RemainderOp : Tazza_BinaryOp<"remainder",
  "Remainder, with the divisor's sign", Tazza_NumberTensor,
  "An integer's remainder by 0 is 0.">;
def Tazza_FmodOp : Tazza_BinaryOp<"fmod",
  "Remainder, with the dividend's sign", Tazza_NumberTensor,
  "An integer's remainder by 0 is 0.">;
def Tazza_CopySignOp : Tazza_BinaryOp<"copysign",
  "The magnitude of lhs, with the sign of rhs", Tazza_FloatTensor>;
def Tazza_PowerOp : Tazza_BinaryOp<"power", "Power", Tazza_NumberTensor,
  "An integer to a negative power is the exact result, rounded toward zero.">;
def Tazza_MaximumOp : Tazza_BinaryOp<"maximum", "The greater operand",
  Tazza_Tensor, "NaN propagates.">;
def Tazza_MinimumOp : Tazza_BinaryOp<"minimum", "The lesser operand",
  Tazza_Tensor, "NaN propagates.">;
def Tazza_NegativeOp
    : Tazza_UnaryOp<"negative", "Negation", Tazza_NumberTensor>;
def Tazza_AbsOp : Tazza_UnaryOp<"abs", "Magnitude", Tazza_NumberTensor>;
def Tazza_FloorOp : Tazza_UnaryOp<"floor", "Rounds down", Tazza_FloatTensor>;
def Tazza_CeilOp : Tazza_UnaryOp<"ceil", "Rounds up", Tazza_FloatTensor>;
def Tazza_RoundOp : Tazza_UnaryOp<"round", "Rounds to the nearest integer",
  Tazza_FloatTensor, "Ties go to the even one.">;
def Tazza_SqrtOp : Tazza_UnaryOp<"sqrt", "Square root", Tazza_FloatTensor>;

def Tazza_FmaOp : Tazza_UniformOp<"fma", "Multiplies and adds, rounding once",
  (ins Tazza_TensorOf<[F32], "f32">:$a, Tazza_TensorOf<[F32], "f32">:$b,
       Tazza_TensorOf<[F32], "f32">:$c), Tazza_FloatTensor,
  "The bits are the same on a CPU that has no such instruction.",
  "%a, %b, %c : tensor<4xf32>">;

//===----------------------------------------------------------------------===//
// Math functions
//===----------------------------------------------------------------------===//

class Tazza_MathOp<string mnemonic, string what>
    : Tazza_UnaryOp<mnemonic, what, Tazza_FloatTensor,
                    "Within 4 ulp over the whole range.">;

def Tazza_ExpOp : Tazza_MathOp<"exp", "Exponential">;
def Tazza_Expm1Op : Tazza_MathOp<"expm1", "exp(x) - 1">;
def Tazza_LogOp : Tazza_MathOp<"log", "Natural logarithm">;
def Tazza_Log1pOp : Tazza_MathOp<"log1p", "log(1 + x)">;
def Tazza_SinOp : Tazza_MathOp<"sin", "Sine">;
def Tazza_CosOp : Tazza_MathOp<"cos", "Cosine">;
def Tazza_TanhOp : Tazza_MathOp<"tanh", "Hyperbolic tangent">;
def Tazza_ErfOp : Tazza_MathOp<"erf", "Error function">;
def Tazza_TanhSlopeOp : Tazza_UnaryOp<"tanh_slope", "The derivative of tanh",
  Tazza_FloatTensor,
  "Within 16 ulp over the whole range. Beside `tanh` of the same value, it "
  "costs little more than a division.">;

//===----------------------------------------------------------------------===//
// Bits and logic
//===----------------------------------------------------------------------===//

def Tazza_BitwiseAndOp : Tazza_BinaryOp<"bitwise_and", "Bitwise and",
  Tazza_BitsTensor, "", "i32"> {
  let hasFolder = 1;
}
def Tazza_BitwiseOrOp : Tazza_BinaryOp<"bitwise_or", "Bitwise or",
  Tazza_BitsTensor, "", "i32">;
def Tazza_BitwiseXorOp : Tazza_BinaryOp<"bitwise_xor", "Bitwise exclusive or",
  Tazza_BitsTensor, "", "i32">;
def Tazza_InvertOp
    : Tazza_UnaryOp<"invert", "Bitwise not", Tazza_BitsTensor, "", "i32">;
def Tazza_LeftShiftOp : Tazza_BinaryOp<"left_shift", "Shifts left",
  Tazza_IntegerTensor,
  "A negative count, or one past the width, shifts every bit out.", "i32">;
def Tazza_RightShiftOp : Tazza_BinaryOp<"right_shift",
  "Shifts right, keeping the sign of a signed type", Tazza_IntegerTensor,
  "A negative count, or one past the width, shifts every bit out.", "i32">;

def Tazza_CompareOp : Tazza_PointwiseOp<"compare"> {
  let summary = "Compares";
  let description = [{
    The predicates are `eq`, `ne`, `lt`, `le`, `gt` and `ge`. With a NaN, only
    `ne` holds.

    ```mlir
    %y = tazza.compare <lt> %a, %b
        : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
    ```
  }];
  let arguments = (ins Tazza_PredicateAttr:$predicate, Tazza_Tensor:$lhs,
                       Tazza_Tensor:$rhs);
  let results = (outs Tazza_BoolTensor:$result);
  let assemblyFormat = [{
    $predicate operands attr-dict `:` functional-type(operands, results)
  }];
  let ruleBody = [{
    return rule.inferPointwise(
        op.getOperands(), IntegerType::get(op.getLhs().getContext(), 1));
  }];
  let hasFolder = 1;
}

def Tazza_WhereOp : Tazza_PointwiseOp<"where"> {
  let summary = "Chooses between two values";
  let description = [{
    `rare` hints that the condition seldom holds, so that `on_true` is worth
    skipping where it does not.

    ```mlir
    %y = tazza.where %condition, %a, %b
        : (tensor<4xi1>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Tazza_BoolTensor:$condition, Tazza_Tensor:$on_true,
                       Tazza_Tensor:$on_false, UnitAttr:$rare);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results)
  }];
  let ruleBody = [{
    rule.addResult(rule.requireSameShape(op.getOperands()),
                   rule.requireSameDType(op.getOperands().drop_front()));
    return success();
  }];
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

class Tazza_ConversionOp<string mnemonic> : Tazza_PointwiseOp<mnemonic> {
  let arguments = (ins Tazza_Tensor:$input, Tazza_DTypeAttr:$dtype);
  let results = (outs Tazza_Tensor:$result);
  let assemblyFormat = [{
    $input `to` $dtype attr-dict `:` functional-type(operands, results)
  }];
  let ruleBody = [{
    return rule.inferPointwise(op.getOperands(), op.getDtype());
  }];
  let hasFolder = 1;
}

def Tazza_CastOp : Tazza_ConversionOp<"cast"> {
  let summary = "Converts to another element type";
  let description = [{
    Conversion to a float rounds once, to nearest even. A float becomes an
    integer by truncation, saturating, with NaN giving 0. Integers wrap. Any
    value but zero is true.

    ```mlir
    %y = tazza.cast %x to f32 : (tensor<4xui8>) -> tensor<4xf32>
    ```
  }];
}

def Tazza_BitcastOp : Tazza_ConversionOp<"bitcast"> {
  let summary = "Reads the same bits as another type of the same width";
  let description = [{
    ```mlir
    %y = tazza.bitcast %x to ui32 : (tensor<4xf32>) -> tensor<4xui32>
    ```
  }];
  let hasVerifier = 1;
}

#endif // TAZZA_DIALECT_POINTWISEOPS_TD
