//===- Base.td - The dialect and its base classes ----------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_BASE_TD
#define TAZZA_DIALECT_BASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tazza/Dialect/Interfaces.td"

def Tazza_Dialect : Dialect {
  let name = "tazza";
  let cppNamespace = "::mlir::tazza";
  let summary = "Tensor ops, and the primitives that they are made of";
  let description = [{
    Ops work on ranked tensors of rank 16 or less, whose sizes may be dynamic.
    Nothing is converted or broadcast implicitly, and a dynamic size never
    stretches. A rule that cannot be checked on the types alone is checked when
    the program runs, before any result is written.

    Element types are `i1` (bool), `i8` to `i64` (signed), `ui8` to `ui64`,
    `f16`, `bf16`, `f32` and `f64`.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class Tazza_TensorOf<list<Type> elements, string what>
    : RankedTensorOf<elements, [], "tensor"> {
  let summary = "a tensor of " # what;
}

defvar Tazza_Integers = [I8, I16, I32, I64, UI8, UI16, UI32, UI64];
defvar Tazza_Floats = [F16, BF16, F32, F64];
defvar Tazza_Numbers = Tazza_Integers # Tazza_Floats;

def Tazza_Tensor : Tazza_TensorOf<[I1] # Tazza_Numbers, "bools or numbers">;
def Tazza_NumberTensor : Tazza_TensorOf<Tazza_Numbers, "numbers">;
def Tazza_FloatTensor : Tazza_TensorOf<Tazza_Floats, "floats">;
def Tazza_IntegerTensor : Tazza_TensorOf<Tazza_Integers, "integers">;
def Tazza_BitsTensor
    : Tazza_TensorOf<[I1] # Tazza_Integers, "bools or integers">;
def Tazza_BoolTensor : Tazza_TensorOf<[I1], "bools">;
def Tazza_Int64Tensor : Tazza_TensorOf<[I64], "i64">;

class Tazza_DTypeAttrOf<list<Type> types> : TypeAttrOf<AnyTypeOf<types>>;
def Tazza_DTypeAttr : Tazza_DTypeAttrOf<[I1] # Tazza_Numbers>;

class Tazza_OneOfStrAttr<list<string> choices> : StringBasedAttr<
    Or<!foreach(choice, choices, CPred<
        "::llvm::isa<::mlir::StringAttr>($_self) && "
        "::llvm::cast<::mlir::StringAttr>($_self) == \"" # choice # "\"">)>,
    "one of " # !interleave(choices, ", ")>;

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

def Tazza_NoStrayAttributes : NativeOpTrait<"NoStrayAttributes"> {
  let cppNamespace = "::mlir::tazza";
}

class Tazza_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tazza_Dialect, mnemonic, traits # [Tazza_NoStrayAttributes]>;

// An op whose one `inferShapes` function serves as its verifier, its type
// inference and the source of its run-time checks.
class Tazza_RuledOp<string mnemonic, list<Trait> traits>
    : Tazza_Op<mnemonic, traits # [
        Tazza_ShapeRuleOpInterface,
        DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  code inferenceDeclarations = [{
    static LogicalResult inferShapes(ShapeRule &rule, Adaptor op);
    static bool isCompatibleReturnTypes(TypeRange lhs, TypeRange rhs) {
      return areCompatibleTensorTypes(lhs, rhs);
    }
  }];
  code inferenceDefinition = [{
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *context, std::optional<Location> location,
        ValueRange operands, DictionaryAttr attributes,
        OpaqueProperties properties, RegionRange regions,
        SmallVectorImpl<Type> &types) {
      return inferTypesByShapeRule<$cppClass>(
          location.value_or(UnknownLoc::get(context)),
          Adaptor(operands, attributes, properties, regions), types);
    }
  }];
  let extraClassDeclaration = inferenceDeclarations;
  let extraClassDefinition = inferenceDefinition;
}

// An op on tensors. It is not speculatable, because dynamic sizes can disagree.
class Tazza_TensorOp<string mnemonic, list<Trait> traits = []>
    : Tazza_RuledOp<mnemonic, traits # [NoMemoryEffect]>;

// An op that is defined by a formula over other ops, and that no back end sees.
class Tazza_NamedOp<string mnemonic, list<Trait> traits = []>
    : Tazza_TensorOp<mnemonic, traits # [
        DeclareOpInterfaceMethods<Tazza_DecomposableOpInterface>]> {
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results)
  }];
}

def Tazza_HasSubprograms : NativeOpTrait<"HasSubprograms"> {
  let cppNamespace = "::mlir::tazza";
}

// An op whose regions are programs on tensors, which end in `tazza.yield` and
// may read what is defined outside. Its rule reads what they yield, so it runs
// on values only in SizeAnalysis, and builders must be given the result types.
class Tazza_RegionOp<string mnemonic, list<Trait> traits = []>
    : Tazza_RuledOp<mnemonic, traits # [
        RecursiveMemoryEffects, SingleBlock, Tazza_HasSubprograms]> {
  let results = (outs Variadic<Tazza_Tensor>:$results);
}

#endif // TAZZA_DIALECT_BASE_TD
