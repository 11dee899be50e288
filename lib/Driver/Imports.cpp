//===- Imports.cpp - Calls of the functions of other programs -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Imports.h"

#include "Driver/ConstantStore.h"
#include "Driver/Pipelines.h"
#include "Driver/Source.h"
#include "Requests/Requests.h"
#include "Support/Error.h"
#include "Support/Updates.h"
#include "Transforms/InputRules.h"
#include "Transforms/SizeAnalysis.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

llvm::Expected<Imports::Functions> Imports::import(StringRef source,
                                                   StringRef sourceName) {
  ErrorCollector errors(module.getContext());
  OwningOpRef<ModuleOp> other =
      readSource(source, sourceName, module.getContext());
  if (!other || failed(verifyInput(*other)))
    return errors.take(TAZZA_ERROR_VALUE);
  if (llvm::Error error = detachConstants(*other))
    return error;

  SymbolTable own(module), theirs(*other);
  for (auto function : other->getOps<func::FuncOp>())
    if (function.isExternal() && failed(defineDerivative(function, theirs)))
      return errors.take(TAZZA_ERROR_VALUE);

  Functions exported;
  for (auto function : other->getOps<func::FuncOp>()) {
    if (function.isPublic())
      exported[function.getName()] = function;
    function.setPrivate();
    if (own.lookup(function.getName()) &&
        failed(theirs.renameToUnique(function, &own)))
      return errors.take(TAZZA_ERROR_VALUE);
  }
  module.getBody()->getOperations().splice(module.getBody()->end(),
                                           other->getBody()->getOperations());
  return exported;
}

llvm::Expected<func::FuncOp> Imports::find(const ForeignFunction &function) {
  auto entry = bySource.find(function.source);
  if (entry == bySource.end()) {
    llvm::Expected<Functions> imported =
        import(function.source, function.sourceName);
    if (!imported)
      return imported.takeError();
    entry = bySource.try_emplace(function.source, std::move(*imported)).first;
  }
  if (func::FuncOp found = entry->second.lookup(function.name))
    return found;
  return makeError(TAZZA_ERROR_VALUE, function.sourceName +
                                          " has no function '" + function.name +
                                          "'");
}

static SmallVector<Value> castAll(ImplicitLocOpBuilder &builder,
                                  ValueRange values, TypeRange types) {
  SmallVector<Value> casts;
  for (auto [value, type] : llvm::zip_equal(values, types))
    casts.push_back(value.getType() == type
                        ? value
                        : tensor::CastOp::create(builder, type, value));
  return casts;
}

static ValueRange castAndCall(ImplicitLocOpBuilder &builder,
                              func::FuncOp callee, ValueRange operands) {
  return func::CallOp::create(
             builder, callee,
             castAll(builder, operands, callee.getArgumentTypes()))
      .getResults();
}

/// The types that the results turn out to have, in a program of this call
/// alone.
static llvm::Expected<SmallVector<Type>>
refineResultTypes(Location location, func::FuncOp callee, TypeRange operands) {
  SmallVector<Type> types(callee.getResultTypes());
  auto isStatic = [](Type type) {
    return cast<ShapedType>(type).hasStaticShape();
  };
  if (llvm::all_of(types, isStatic) || operands == callee.getArgumentTypes())
    return types;

  OwningOpRef<ModuleOp> alone = ModuleOp::create(location);
  auto b = ImplicitLocOpBuilder::atBlockEnd(location, alone->getBody());
  for (auto function : callee->getBlock()->getOps<func::FuncOp>())
    if (function.isPrivate())
      b.clone(*function);
  auto caller = func::FuncOp::create(location, "call",
                                     b.getFunctionType(operands, types));
  SymbolTable(*alone).insert(caller);
  b.setInsertionPointToEnd(caller.addEntryBlock());
  func::ReturnOp::create(b, castAndCall(b, callee, caller.getArguments()));
  if (llvm::Error error =
          runPipeline(*alone, Stage::Source, Stage::Primitives, {}))
    return error;

  ErrorCollector errors(b.getContext());
  SizeAnalysis sizes(caller, SizeAnalysis::Requirements::Assume);
  Block &body = caller.front();
  for (Operation &op : llvm::make_early_inc_range(body.without_terminator()))
    if (failed(sizes.visit(&op)))
      return errors.take(TAZZA_ERROR_VALUE);
  for (auto [type, result] : llvm::zip_equal(types, body.back().getOperands()))
    type = cast<ShapedType>(type).clone(getStaticSizes(sizes.getShape(result)));
  return types;
}

static llvm::Error checkArguments(Location location, func::FuncOp callee,
                                  TypeRange operands) {
  ErrorCollector errors(callee.getContext());
  if (operands.size() != callee.getNumArguments()) {
    emitError(location) << "the function takes " << callee.getNumArguments()
                        << " arguments, not " << operands.size();
    return errors.take(TAZZA_ERROR_TYPE);
  }
  for (auto [position, given, taken] :
       llvm::enumerate(operands, callee.getArgumentTypes())) {
    bool isTensor = isa<RankedTensorType>(given);
    if (isTensor && areCompatibleTensorTypes(given, taken))
      continue;
    emitError(location) << "argument " << position << " must be " << taken
                        << ", not " << given;
    bool hasDType =
        isTensor && getElementTypeOrSelf(given) == getElementTypeOrSelf(taken);
    return errors.take(hasDType ? TAZZA_ERROR_VALUE : TAZZA_ERROR_TYPE);
  }
  return llvm::Error::success();
}

llvm::Expected<SmallVector<Value>>
tazza::buildCall(ImplicitLocOpBuilder &builder, func::FuncOp callee,
                 ValueRange operands) {
  if (llvm::Error error = checkArguments(builder.getLoc(), callee, operands))
    return error;
  llvm::Expected<SmallVector<Type>> types =
      refineResultTypes(builder.getLoc(), callee, operands);
  if (!types)
    return types.takeError();
  SmallVector<Value> results =
      castAll(builder, castAndCall(builder, callee, operands), *types);
  auto order = llvm::to_vector(llvm::seq<unsigned>(results.size()));
  llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
    return std::pair(getUpdatedArgument(callee, lhs), lhs) <
           std::pair(getUpdatedArgument(callee, rhs), rhs);
  });
  return llvm::map_to_vector(order, [&](unsigned i) { return results[i]; });
}
