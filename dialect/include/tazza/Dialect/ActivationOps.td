//===- ActivationOps.td - Smooth activations ---------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_ACTIVATIONOPS_TD
#define TAZZA_DIALECT_ACTIVATIONOPS_TD

include "tazza/Dialect/FunctionOps.td"

def Tazza_SiluOp : Tazza_UnaryFunctionOp<"silu", "x * sigmoid(x)",
  Tazza_FloatTensor, "Also known as swish.">;
def Tazza_SoftplusOp : Tazza_UnaryFunctionOp<"softplus", "log(1 + exp(x))",
  Tazza_FloatTensor, "Nothing overflows, and small results keep their digits.">;
def Tazza_GeluOp : Tazza_UnaryFunctionOp<"gelu",
  "x times the normal distribution function at x", Tazza_FloatTensor,
  "`x * (1 + erf(x / sqrt(2))) / 2`. With `approximate`, "
  "`tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))` stands in for the `erf`."> {
  let arguments = (ins Tazza_FloatTensor:$x, UnitAttr:$approximate);
  let extraClassDeclaration = inferenceDeclarations # [{
    /// Builds the derivative, in float32 or float64.
    Value buildSlope(Composer &c);
  }];
}

#endif // TAZZA_DIALECT_ACTIVATIONOPS_TD
