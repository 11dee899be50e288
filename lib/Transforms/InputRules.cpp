//===- InputRules.cpp - What counts as a Tazza program --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/InputRules.h"

#include "Support/ABI.h"
#include "Support/Constants.h"
#include "Support/Updates.h"
#include "Transforms/NamedSizes.h"
#include "Transforms/UserNests.h"
#include "mlir/IR/Matchers.h"
#include "tazza/Dialect/Regions.h"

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

static bool isInName(char c) {
  return llvm::isAlnum(c) || StringRef("_$.").contains(c);
}

/// The length of the alias that starts `text`, or else 0.
static size_t getAliasLength(StringRef text) {
  if (!text.starts_with("#") && !text.starts_with("!"))
    return 0;
  auto isInAlias = [](char c) { return isInName(c) || c == '-'; };
  return 1 + text.drop_front().take_while(isInAlias).size();
}

namespace {
/// Follows how deep text nests, and how far it grows, once its aliases are
/// written out. Where the grammar would have to decide, it errs on the side of
/// more.
class Nesting {
public:
  /// Takes in the token that starts `text`, and returns its length.
  size_t consume(StringRef text);

  bool isTooDeep() const { return deepest > kMaxNesting; }
  bool isTooWide() const { return defined && defined->uses > kMaxAliasUses; }

private:
  struct Alias {
    int64_t depth = 0;
    int64_t uses = 1;
  };

  void consumePunctuation(char next);
  void reach(Alias inner);

  llvm::StringMap<Alias> aliases;
  /// The alias whose definition is being read.
  Alias *defined = nullptr;
  StringRef previous;
  int64_t numBrackets = 0;
  /// Arrows and the operators of an affine expression nest as brackets do.
  int64_t numOperators = 0;
  int64_t deepest = 0;
};
} // namespace

size_t Nesting::consume(StringRef text) {
  size_t length = std::max({getOpaqueLength(text), getAliasLength(text),
                            text.take_while(isInName).size(), size_t{1}});
  StringRef token = text.take_front(length);
  if (llvm::isSpace(token.front()) || token.starts_with("//"))
    return length;

  // A name is a use of an alias unless it turns out to be its definition.
  if (token == "=" && numBrackets == 0 && getAliasLength(previous) > 0)
    defined = &aliases[previous];
  else if (auto used = aliases.find(previous); used != aliases.end())
    reach(used->second);

  // A number may run into the operator that follows it.
  if (token.ends_with("mod") || token.ends_with("div") || token == "->")
    ++numOperators;
  else if (length == 1)
    consumePunctuation(token.front());
  reach({/*depth=*/0, /*uses=*/0});
  previous = token;
  return length;
}

void Nesting::consumePunctuation(char next) {
  // This is a region, so any definition before it has ended.
  if (next == '{' && numBrackets == 0 && previous != "=")
    defined = nullptr;
  if (StringRef("([{<").contains(next))
    ++numBrackets;
  if (StringRef(")]}>").contains(next))
    numBrackets = std::max<int64_t>(numBrackets - 1, 0);
  if (StringRef("+-*").contains(next))
    ++numOperators;
  if (StringRef(",:={}").contains(next))
    numOperators = 0;
}

void Nesting::reach(Alias inner) {
  int64_t depth = numBrackets + numOperators + inner.depth;
  deepest = std::max(deepest, depth);
  if (defined)
    *defined = {std::max(defined->depth, depth), defined->uses + inner.uses};
}

LogicalResult tazza::verifyNesting(StringRef text, StringRef name,
                                   MLIRContext *context) {
  Nesting nesting;
  size_t at = 0;
  while (at < text.size() && !nesting.isTooDeep() && !nesting.isTooWide())
    at += nesting.consume(text.drop_front(at));
  if (!nesting.isTooDeep() && !nesting.isTooWide())
    return success();

  StringRef before = text.take_front(at);
  size_t lineStart = before.rfind('\n') + 1;
  auto location = FileLineColLoc::get(context, name, before.count('\n') + 1,
                                      at - lineStart);
  if (nesting.isTooWide())
    return emitError(location)
           << "an alias stands for more than " << kMaxAliasUses << " others";
  return emitError(location)
         << "the text nests more than " << kMaxNesting << " deep";
}

static LogicalResult verifyTensorType(Operation *op, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || !getABIDType(tensor.getElementType()))
    return op->emitOpError(
               "needs ranked tensors of Tazza's element types, not ")
           << type;
  if (tensor.getRank() > kMaxRank)
    return emitInputError(op, "has rank " + Twine(tensor.getRank()) +
                                  ", but the limit is " + Twine(kMaxRank));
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
  if (isa<ToSizeOp, CheckOp, CheckNaNsOp, func::ReturnOp, YieldOp>(op))
    return success();
  if (auto print = dyn_cast<PrintOp>(op); print && !print.getTypes())
    return success();
  if (isa<arith::ConstantOp>(op) && getABIDType(op->getResult(0).getType()))
    return success();
  if (isLinalgNest(op)) {
    if (failed(verifyUserBody(cast<linalg::LinalgOp>(op))))
      return failure();
  } else if (!isa<ShapeRuleOpInterface, VariableOp, arith::ConstantOp,
                  tensor::CastOp, tensor::EmptyOp, func::CallOp>(op)) {
    return op->emitOpError("cannot be part of a Tazza program, which holds "
                           "tazza ops, linalg's structured ops, calls and "
                           "arithmetic on sizes");
  }
  SmallVector<Type> types(op->getResultTypes());
  if (op->hasTrait<HasSubprograms>())
    for (Region &region : op->getRegions())
      llvm::copy_if(region.getArgumentTypes(), std::back_inserter(types),
                    llvm::IsaPred<TensorType>);
  for (Type type : types)
    if (failed(verifyTensorType(op, type)))
      return failure();
  DenseResourceElementsAttr resource;
  if (matchPattern(op, m_Constant(&resource)))
    return verifyResource(op, resource);
  return success();
}

int64_t tazza::countOps(Region &program) {
  int64_t count = 0;
  for (Block &body : program)
    walkPrograms(body, [&](Block &block) {
      count += llvm::count_if(block, [](Operation &op) {
        return !op.hasTrait<OpTrait::IsTerminator>();
      });
    });
  return count;
}

static LogicalResult verifyDepthOf(Block &body, int64_t depth) {
  for (Operation &op : body) {
    if (!op.hasTrait<HasSubprograms>())
      continue;
    if (depth == kMaxRegionDepth)
      return emitInputError(&op, "nests regions more than " +
                                     Twine(kMaxRegionDepth) + " deep");
    for (Region &region : op.getRegions())
      if (failed(verifyDepthOf(region.front(), depth + 1)))
        return failure();
  }
  return success();
}

LogicalResult tazza::verifyRegionDepth(FunctionOpInterface function,
                                       int64_t depth) {
  return verifyDepthOf(function.front(), depth);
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
                    ? dyn_cast<ShapedType>(types[position])
                    : nullptr;
    if (!type || !type.hasRank() || type.getRank() != 0)
      return function.emitOpError("has no argument ")
             << position << " of rank 0 to keep on the host";
  }
  return success();
}

LogicalResult tazza::verifyInterface(FunctionOpInterface function) {
  for (auto [count, noun] : {std::pair(function.getNumArguments(), "arguments"),
                             std::pair(function.getNumResults(), "results")})
    if (count > kMaxTensorsPerCall)
      return function.emitOpError("has ")
             << count << " " << noun << ", but the limit is "
             << kMaxTensorsPerCall;
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (failed(verifyTensorType(function, type)))
      return failure();
  if (Attribute positions = function->getAttr(kHostArgumentsAttr))
    if (failed(verifyHostArguments(function, positions)))
      return failure();
  if (failed(verifyUpdates(function,
                           cast<FunctionType>(function.getFunctionType()))))
    return failure();
  return verifyNames(cast<func::FuncOp>(*function));
}

static LogicalResult verifyFunction(func::FuncOp function) {
  if (function->hasAttr(kSignatureAttr) ||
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
  if (failed(verifyInterface(function)))
    return failure();

  if (function.isExternal())
    return success();
  if (failed(verifyRegionDepth(function, /*depth=*/0)))
    return failure();
  int64_t count = countOps(function.getBody());
  if (count > kMaxOpsPerFunction)
    return emitInputError(function, "has " + Twine(count) +
                                        " ops, but the limit is " +
                                        Twine(kMaxOpsPerFunction));
  bool isValid = true;
  walkPrograms(function.front(), [&](Block &block) {
    isValid = isValid && llvm::all_of(block, [](Operation &op) {
                return succeeded(verifyInputOp(&op));
              });
  });
  return success(isValid);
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
