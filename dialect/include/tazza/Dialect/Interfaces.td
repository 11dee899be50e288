//===- Interfaces.td - Op interfaces -----------------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_INTERFACES_TD
#define TAZZA_DIALECT_INTERFACES_TD

include "mlir/IR/Interfaces.td"

class Tazza_OpInterface<string name> : OpInterface<name> {
  let cppNamespace = "::mlir::tazza";
}

def Tazza_ShapeRuleOpInterface : Tazza_OpInterface<"ShapeRuleOpInterface"> {
  let description = [{
    An op that states what it requires of its operands' sizes, and what its
    results' sizes are.
  }];
  let methods = [
    InterfaceMethod<"Runs the op's rule.", "::llvm::LogicalResult",
      "applyShapeRule", (ins "::mlir::tazza::ShapeRule &":$rule), [{
        return ConcreteOp::inferShapes(rule,
                                       typename ConcreteOp::Adaptor($_op));
      }]>
  ];
  // Failing here, ahead of type inference, spares users its second message.
  let verify = [{
    ::llvm::SmallVector<::mlir::Type> types;
    return ::mlir::tazza::inferTypesByShapeRule<ConcreteOp>(
        $_op->getLoc(), ::mlir::cast<ConcreteOp>($_op), types);
  }];
}

def Tazza_DecomposableOpInterface
    : Tazza_OpInterface<"DecomposableOpInterface"> {
  let description = "An op that is defined by a formula over simpler ops.";
  let methods = [
    InterfaceMethod<"Builds the formula and returns its results.",
      "::llvm::SmallVector<::mlir::Value>", "decompose",
      (ins "::mlir::tazza::Composer &":$composer)>
  ];
}

def Tazza_PointwiseOpInterface : Tazza_OpInterface<"PointwiseOpInterface"> {
  let description = [{
    An op whose every element depends only on the operands' elements at the
    same position.
  }];
}

def Tazza_ForwardRuleOpInterface : Tazza_OpInterface<"ForwardRuleOpInterface"> {
  let description = [{
    An op with a derivative in forward mode. A named op that has no such rule is
    differentiated through its formula. In this interface and the next, null
    stands for zero, and at least one seed is not null.
  }];
  let methods = [
    InterfaceMethod<"Builds the results' tangents from the operands'.",
      "::llvm::SmallVector<::mlir::Value>", "pushForward",
      (ins "::mlir::tazza::Composer &":$composer,
           "::llvm::ArrayRef<::mlir::Value>":$tangents)>
  ];
}

def Tazza_ReverseRuleOpInterface : Tazza_OpInterface<"ReverseRuleOpInterface"> {
  let description = "An op with a derivative in reverse mode.";
  let methods = [
    InterfaceMethod<"Builds one operand's cotangent from the results'.",
      "::mlir::Value", "pullBack",
      (ins "::mlir::tazza::Composer &":$composer,
           "::llvm::ArrayRef<::mlir::Value>":$cotangents, "unsigned":$operand)>
  ];
}

def Tazza_BatchRuleOpInterface : Tazza_OpInterface<"BatchRuleOpInterface"> {
  let description = [{
    An op that can run on all the rows of a batch at once. A *batch* of a tensor
    has the rows along a new first axis, and one of a size is a vector of i64. A
    named op that has no such rule is batched through its formula, and any other
    op runs row by row.
  }];
  let methods = [
    InterfaceMethod<[{
        Builds the results' batches, of `size` rows, from the operands'. Null
        stands for an operand that all rows share, and at least one is not null.
        Gives nothing, and builds nothing, where the rule does not apply.
      }], "::llvm::SmallVector<::mlir::Value>", "batch",
      (ins "::mlir::tazza::Composer &":$composer, "::mlir::tazza::Size":$size,
           "::llvm::ArrayRef<::mlir::Value>":$batches)>
  ];
}

#endif // TAZZA_DIALECT_INTERFACES_TD
