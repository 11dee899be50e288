//===- MathOps.td - The rarer math functions ---------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_MATHOPS_TD
#define TAZZA_DIALECT_MATHOPS_TD

include "tazza/Dialect/FunctionOps.td"

class Tazza_UnaryMathOp<string mnemonic, string what>
    : Tazza_UnaryFunctionOp<mnemonic, what, Tazza_FloatTensor,
                            "Within 4 ulp over the whole range.">;

def Tazza_Exp2Op : Tazza_UnaryMathOp<"exp2", "2 to the power of x">;
def Tazza_Log2Op : Tazza_UnaryMathOp<"log2", "Logarithm to base 2">;
def Tazza_Log10Op : Tazza_UnaryMathOp<"log10", "Logarithm to base 10">;
def Tazza_CbrtOp : Tazza_UnaryMathOp<"cbrt", "Cube root">;
def Tazza_TanOp : Tazza_UnaryMathOp<"tan", "Tangent">;
def Tazza_SinhOp : Tazza_UnaryMathOp<"sinh", "Hyperbolic sine">;
def Tazza_CoshOp : Tazza_UnaryMathOp<"cosh", "Hyperbolic cosine">;
def Tazza_ArcsinOp : Tazza_UnaryMathOp<"arcsin", "Inverse sine">;
def Tazza_ArccosOp : Tazza_UnaryMathOp<"arccos", "Inverse cosine">;
def Tazza_ArctanOp : Tazza_UnaryMathOp<"arctan", "Inverse tangent">;
def Tazza_ArcsinhOp : Tazza_UnaryMathOp<"arcsinh", "Inverse hyperbolic sine">;
def Tazza_ArccoshOp : Tazza_UnaryMathOp<"arccosh", "Inverse hyperbolic cosine">;
def Tazza_ArctanhOp
    : Tazza_UnaryMathOp<"arctanh", "Inverse hyperbolic tangent">;
def Tazza_SincOp : Tazza_UnaryMathOp<"sinc", "sin(pi x) / (pi x), or 1 at 0">;
def Tazza_Deg2RadOp : Tazza_UnaryMathOp<"deg2rad", "Degrees as radians">;
def Tazza_Rad2DegOp : Tazza_UnaryMathOp<"rad2deg", "Radians as degrees">;
def Tazza_ErfcOp : Tazza_UnaryFunctionOp<"erfc", "1 - erf(x)",
  Tazza_FloatTensor, "Small results keep their digits.">;
def Tazza_GammalnOp : Tazza_UnaryFunctionOp<"gammaln",
  "The logarithm of the gamma function's magnitude", Tazza_FloatTensor,
  "It is infinite at 0 and at the negative integers. Its derivatives are the "
  "digamma and polygamma functions.">;

def Tazza_TruncOp : Tazza_UnaryFunctionOp<"trunc", "Rounds toward zero",
  Tazza_FloatTensor, "">;
def Tazza_SignBitOp : Tazza_UnaryFunctionOp<"signbit",
  "Tests the sign bit, which -0 has too", Tazza_FloatTensor, "",
  Tazza_BoolTensor, "i1">;

class Tazza_BinaryMathOp<string mnemonic, string what,
                         string note = "Within 4 ulp over the whole range.">
    : Tazza_NamedOp<mnemonic> {
  let summary = what;
  let description = note # "\n\n```mlir\n%y = tazza." # mnemonic #
      " %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>\n```";
  let arguments = (ins Tazza_FloatTensor:$lhs, Tazza_FloatTensor:$rhs);
  let results = (outs Tazza_FloatTensor:$y);
  let extraClassDefinition = inferenceDefinition # [{
    LogicalResult $cppClass::inferShapes(ShapeRule &rule, Adaptor op) {
      return rule.inferPointwise(op.getOperands());
    }
  }];
}

def Tazza_Arctan2Op : Tazza_BinaryMathOp<"arctan2",
  "The angle of the point whose x is rhs and whose y is lhs">;
def Tazza_HypotOp : Tazza_BinaryMathOp<"hypot", "sqrt(lhs^2 + rhs^2)">;
def Tazza_LogAddExpOp : Tazza_BinaryMathOp<"logaddexp",
  "log(exp(lhs) + exp(rhs))",
  "Within 4 ulp of the result, or of 1 if that is greater.">;
def Tazza_FmaxOp : Tazza_BinaryMathOp<"fmax", "The greater operand",
  "A NaN loses to any number.">;
def Tazza_FminOp : Tazza_BinaryMathOp<"fmin", "The lesser operand",
  "A NaN loses to any number.">;
def Tazza_HeavisideOp : Tazza_BinaryMathOp<"heaviside", "The step function",
  "0 where `lhs` is negative, 1 where it is positive, and `rhs` where it is 0.">;
def Tazza_NextAfterOp : Tazza_BinaryMathOp<"nextafter",
  "The float next to lhs, in the direction of rhs",
  "Equal operands give `rhs`, and NaN propagates.">;
def Tazza_ExactPowerOp : Tazza_BinaryMathOp<"exact_power",
  "Power, as NumPy takes it to a scalar",
  "Where `rhs` is -1, 0.5, 1 or 2, this is `1 / lhs`, `sqrt(lhs)`, `lhs` or "
  "`lhs * lhs`, to the bit. Elsewhere it is `power`.">;

def Tazza_DerivativeOp : Tazza_NamedOp<"derivative"> {
  let summary = "A math function's derivative, of any order up to 32";
  let description = [{
    `function` names an op, and `orders` says how often to differentiate it
    along each operand. Every order has a closed form. Differentiating the one
    before would cancel digits, and multiply 0 by infinity at a domain's ends.

    ```mlir
    %y = tazza.derivative %x {function = "tanh", orders = array<i64: 2>}
        : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<Tazza_FloatTensor>:$inputs,
      Tazza_OneOfStrAttr<["arccos", "arccosh", "arcsin", "arcsinh", "arctan",
                          "arctan2", "arctanh", "erf", "erfc", "gammaln",
                          "hypot", "power", "sigmoid", "sinc", "tan",
                          "tanh"]>:$function,
      DenseI64ArrayAttr:$orders);
  let results = (outs Tazza_FloatTensor:$y);
}

#endif // TAZZA_DIALECT_MATHOPS_TD
