//===- Dialect.cpp - The dialect and its generated code -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/Dialect/Ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tazza;

/// Operands, then one type if they and the result share it, or else a function
/// type.
static ParseResult parseUniformOp(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SMLoc location = parser.getCurrentLocation();
  Type type;
  if (parser.parseOperandList(operands) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  if (auto function = dyn_cast<FunctionType>(type)) {
    state.addTypes(function.getResults());
    return parser.resolveOperands(operands, function.getInputs(), location,
                                  state.operands);
  }
  state.addTypes(type);
  return parser.resolveOperands(operands, type, state.operands);
}

static void printUniformOp(OpAsmPrinter &printer, Operation *op) {
  printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs());
  printer << " : ";
  Type type = op->getResult(0).getType();
  if (llvm::count(op->getOperandTypes(), type) == op->getNumOperands())
    printer << type;
  else
    printer.printFunctionalType(op);
}

#include "tazza/Dialect/Dialect.cpp.inc"
#include "tazza/Dialect/Enums.cpp.inc"
#include "tazza/Dialect/Interfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tazza/Dialect/Attributes.cpp.inc"

#define GET_OP_CLASSES
#include "tazza/Dialect/Ops.cpp.inc"

namespace {
struct InlineEverything final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TazzaDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tazza/Dialect/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tazza/Dialect/Ops.cpp.inc"
      >();
  addInterfaces<InlineEverything>();
}

Operation *TazzaDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  if (auto elements = dyn_cast<ElementsAttr>(value))
    return ConstantOp::create(builder, loc, type, elements);
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
