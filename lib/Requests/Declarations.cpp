//===- Declarations.cpp - Functions declared as derivatives ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/Requests.h"
#include "Requests/Rules.h"
#include "Transforms/InputRules.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

static std::string describe(TypeRange types) {
  return llvm::formatv("({0})", llvm::make_range(types.begin(), types.end()));
}

/// The positions of the arguments to differentiate with respect to.
static FailureOr<SmallVector<int64_t>> getVariables(func::FuncOp declaration,
                                                    func::FuncOp primal) {
  ArrayRef<Type> types = primal.getArgumentTypes();
  Attribute written = declaration->getAttr(kWithRespectToAttr);
  if (!written)
    return llvm::filter_to_vector(
        llvm::seq<int64_t>(types.size()),
        [&](int64_t i) { return hasFloats(types[i]); });
  auto refuse = [&](Attribute found) {
    return emitInputError(
        declaration,
        llvm::formatv("needs {0} to list float arguments of @{1}, "
                      "each once, but it has {2}",
                      kWithRespectToAttr, primal.getName(), found));
  };
  auto list = dyn_cast<ArrayAttr>(written);
  if (!list)
    return refuse(written);
  SmallVector<int64_t> positions;
  for (Attribute entry : list) {
    auto number = dyn_cast<IntegerAttr>(entry);
    uint64_t position = number ? number.getValue().getLimitedValue() : -1;
    if (position >= types.size() || !hasFloats(types[position]) ||
        llvm::is_contained(positions, static_cast<int64_t>(position)))
      return refuse(entry);
    positions.push_back(position);
  }
  return positions;
}

LogicalResult tazza::defineDerivative(func::FuncOp declaration,
                                      SymbolTable &symbols) {
  StringRef kind = getDerivativeKind(declaration);
  auto name = declaration->getAttrOfType<FlatSymbolRefAttr>(kind);
  auto primal = name ? symbols.lookup<func::FuncOp>(name.getAttr()) : nullptr;
  if (!primal)
    return emitInputError(declaration,
                          llvm::formatv("needs {0} to name a function, not {1}",
                                        kind, declaration->getAttr(kind)));
  FailureOr<SmallVector<int64_t>> positions = getVariables(declaration, primal);
  if (failed(positions))
    return failure();

  SmallVector<Type> outputTypes =
      llvm::filter_to_vector(primal.getResultTypes(), hasFloats);
  SmallVector<Type> variableTypes = llvm::map_to_vector(
      *positions, [&](int64_t i) { return primal.getArgumentTypes()[i]; });
  if (kind == kGradAttr && (outputTypes.size() != 1 ||
                            cast<ShapedType>(outputTypes[0]).getRank() != 0))
    return emitInputError(
        declaration, "needs @" + primal.getName() +
                         " to return one float of rank 0, not " +
                         describe(primal.getResultTypes()) + "; use tazza.vjp");

  SmallVector<Type> arguments(primal.getArgumentTypes());
  if (kind != kGradAttr)
    llvm::append_range(arguments,
                       kind == kJVPAttr ? variableTypes : outputTypes);
  ArrayRef<Type> derivatives = kind == kJVPAttr ? outputTypes : variableTypes;
  SmallVector<Type> withValues(primal.getResultTypes());
  llvm::append_range(withValues, derivatives);
  bool wantsValues = declaration.getResultTypes() == ArrayRef(withValues);
  if (declaration.getArgumentTypes() != ArrayRef(arguments) ||
      (!wantsValues && declaration.getResultTypes() != derivatives))
    return emitInputError(declaration,
                          "needs the type " + describe(arguments) + " -> " +
                              describe(derivatives) +
                              ", with or without the results of @" +
                              primal.getName() + " first");

  Block *body = declaration.addEntryBlock();
  auto b = ImplicitLocOpBuilder::atBlockEnd(declaration.getLoc(), body);
  SmallVector<Value> operands(
      body->getArguments().take_front(primal.getNumArguments()));
  SmallVector<Value> seeds(body->getArguments().drop_front(operands.size()));
  SmallVector<Value> variables;
  for (int64_t position : *positions)
    variables.push_back(operands[position] =
                            VariableOp::create(b, operands[position]));
  ValueRange values = func::CallOp::create(b, primal, operands).getResults();
  SmallVector<Value> outputs = llvm::filter_to_vector(values, isFloat);
  if (kind == kGradAttr)
    seeds.push_back(Composer(b).scalar(1, getDType(outputs[0])));

  Operation *request =
      kind == kJVPAttr
          ? JVPOp::create(b, outputs, variables, seeds)
          : VJPOp::create(b, outputs, variables, seeds).getOperation();
  SmallVector<Value> results(wantsValues ? values : ValueRange());
  llvm::append_range(results, request->getResults());
  func::ReturnOp::create(b, results);
  declaration.setPublic();
  declaration->removeAttr(kind);
  declaration->removeAttr(kWithRespectToAttr);
  return success();
}
