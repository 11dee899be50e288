//===- InputRules.cpp - What counts as a Tazza program --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/InputRules.h"

#include "Passes.h"
#include "Support/ABI.h"
#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult tazza::emitInputError(Operation *op, const Twine &message) {
  std::string text = message.str();
  return ShapeRule(op->getLoc(), op->getName().getStringRef()).fail({text});
}

StringRef tazza::dropByteOrderMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

/// The length of the comment, string or arrow that starts `text`, or else 0.
/// Brackets inside these do not nest.
static size_t getOpaqueLength(StringRef text) {
  if (text.starts_with("->") || text.starts_with(">="))
    return 2;
  if (text.starts_with("//"))
    return std::min(text.find_first_of("\r\n"), text.size());
  if (!text.starts_with("\""))
    return 0;
  size_t length = 1;
  while (length < text.size() && text[length] != '"' && text[length] != '\n')
    length += text[length] == '\\' ? 2 : 1;
  return std::min(length + 1, text.size());
}

LogicalResult tazza::verifyNesting(StringRef text, StringRef name,
                                   MLIRContext *context) {
  // A run of minus signs nests as brackets do.
  int64_t depth = 0, numMinuses = 0;
  for (size_t at = 0; at < text.size();) {
    if (size_t length = getOpaqueLength(text.drop_front(at))) {
      at += length;
      continue;
    }
    char next = text[at++];
    if (StringRef(")]}>").contains(next))
      depth = std::max<int64_t>(depth - 1, 0);
    if (StringRef("([{<").contains(next))
      ++depth;
    if (next == '-')
      ++numMinuses;
    else if (llvm::isAlnum(next))
      numMinuses = 0;
    if (depth + numMinuses > kMaxNesting) {
      StringRef before = text.take_front(at);
      size_t lineStart = before.rfind('\n') + 1;
      return emitError(FileLineColLoc::get(
                 context, name, before.count('\n') + 1, at - lineStart))
             << "the text nests more than " << kMaxNesting << " deep";
    }
  }
  return success();
}

static LogicalResult verifyTensorType(Operation *op, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || !getABIDType(tensor.getElementType()))
    return op->emitOpError(
               "needs ranked tensors of Tazza's element types, not ")
           << type;
  if (tensor.getRank() > kMaxRank)
    return op->emitOpError("has rank ")
           << tensor.getRank() << ", but the limit is " << kMaxRank;
  ShapeRule rule(op->getLoc(), op->getName().getStringRef());
  rule.requireValid(getMixedSizes(tensor.getShape(), {}));
  return failure(rule.hasFailed());
}

static bool isAllowedOnSizes(Operation *op) {
  auto isScalar = [](Type type) {
    return type.isIndex() || type.isSignlessInteger(1) ||
           type.isSignlessInteger(64) || type.isF64();
  };
  // Other ops, and these flags, can make poison of a size.
  auto overflow = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
  if ((overflow && overflow.getOverflowAttr().getValue() !=
                       arith::IntegerOverflowFlags::none) ||
      (fast &&
       fast.getFastMathFlagsAttr().getValue() != arith::FastMathFlags::none) ||
      op->getInherentAttr("isExact").value_or(nullptr))
    return false;
  using namespace arith;
  return isa<arith::ConstantOp, AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp,
             RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp, MinSIOp,
             MinUIOp, MaxSIOp, MaxUIOp, CmpIOp, SelectOp, AndIOp, OrIOp, XOrIOp,
             IndexCastOp, SIToFPOp, MulFOp, CmpFOp>(op) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

LogicalResult tazza::verifyInputOp(Operation *op) {
  if (isAllowedOnSizes(op))
    return success();
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!axis || *axis < 0 || *axis >= getRank(dim.getSource()))
      return op->emitOpError("needs a constant axis below the rank of ")
             << dim.getSource().getType();
    return success();
  }
  if (isa<ToSizeOp, CheckOp, func::ReturnOp>(op))
    return success();
  if (!isa<ShapeRuleOpInterface, VariableOp, arith::ConstantOp, tensor::CastOp,
           func::CallOp>(op))
    return op->emitOpError("cannot be part of a Tazza program, which holds "
                           "tazza ops, calls and arithmetic on sizes");
  return success(llvm::all_of(op->getResultTypes(), [&](Type type) {
    return succeeded(verifyTensorType(op, type));
  }));
}

static constexpr StringLiteral kDerivativeKinds[] = {kGradAttr, kVJPAttr,
                                                     kJVPAttr};

StringRef tazza::getDerivativeKind(Operation *function) {
  for (StringRef kind : kDerivativeKinds)
    if (function->hasAttr(kind))
      return kind;
  return {};
}

LogicalResult tazza::verifyHostArguments(FunctionOpInterface function,
                                         Attribute positions) {
  auto list = dyn_cast<DenseI32ArrayAttr>(positions);
  if (!list)
    return function.emitOpError("needs '")
           << kHostArgumentsAttr << "' to be an array<i32>, not " << positions;
  ArrayRef<Type> types = function.getArgumentTypes();
  for (int32_t position : list.asArrayRef()) {
    auto type = position >= 0 && position < std::ssize(types)
                    ? dyn_cast<RankedTensorType>(types[position])
                    : nullptr;
    if (!type || type.getRank() != 0)
      return function.emitOpError("has no argument ")
             << position << " of rank 0 to keep on the host";
  }
  return success();
}

static LogicalResult verifyFunction(func::FuncOp function) {
  if (function->hasAttr(kSignatureAttr) || function->hasAttr(kFusedAttr) ||
      function->hasAttr(kShapeFunctionAttr))
    return function.emitOpError("has been lowered already");
  int64_t numKinds = llvm::count_if(kDerivativeKinds, [&](StringRef kind) {
    return function->hasAttr(kind);
  });
  if (numKinds > (function.isExternal() ? 1 : 0))
    return function.emitOpError(
        "can be only one kind of derivative, and only if it has no body");
  if (numKinds == 0 && !function.getBody().hasOneBlock())
    return function.emitOpError("needs a body of one block: @")
           << function.getName() << " has "
           << function.getBody().getBlocks().size();
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (failed(verifyTensorType(function, type)))
      return failure();
  if (Attribute positions = function->getAttr(kHostArgumentsAttr))
    if (failed(verifyHostArguments(function, positions)))
      return failure();

  if (function.isExternal())
    return success();
  size_t count = function.front().getOperations().size() - 1;
  if (count > kMaxOpsPerFunction)
    return function.emitOpError("has ")
           << count << " ops, but the limit is " << kMaxOpsPerFunction;
  return success(llvm::all_of(function.front(), [](Operation &op) {
    return succeeded(verifyInputOp(&op));
  }));
}

LogicalResult tazza::verifyInput(ModuleOp module) {
  for (Operation &op : *module.getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function)
      return op.emitOpError("cannot stand outside a 'func.func'");
    if (failed(verifyFunction(function)))
      return failure();
  }
  return success();
}
