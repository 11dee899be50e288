//===- Updates.cpp - Results that overwrite arguments ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Updates.h"

#include "tazza/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult tazza::verifyUpdates(Operation *function, FunctionType type) {
  Attribute given = function->getAttr(kUpdatesAttr);
  if (!given)
    return success();
  auto list = dyn_cast<DenseI32ArrayAttr>(given);
  if (!list || list.size() != type.getNumResults())
    return function->emitOpError("needs '")
           << kUpdatesAttr << "' to be an array<i32> with an entry for each of "
           << type.getNumResults() << " results, not " << given;

  auto onHost = function->getAttrOfType<DenseI32ArrayAttr>(kHostArgumentsAttr);
  llvm::BitVector written(type.getNumInputs());
  for (auto [result, position] : llvm::enumerate(list.asArrayRef())) {
    if (position == -1)
      continue;
    auto refuse = [&] {
      return function->emitOpError("cannot update argument ")
             << position << " with result " << result << ": ";
    };
    if (position < 0 || position >= std::ssize(type.getInputs()))
      return refuse() << "there are " << type.getNumInputs() << " arguments";
    if (type.getInput(position) != type.getResult(result))
      return refuse() << "their types are " << type.getInput(position)
                      << " and " << type.getResult(result);
    if (written.test(position))
      return refuse() << "another result does so too";
    if (onHost && llvm::is_contained(onHost.asArrayRef(), position))
      return refuse() << "it is kept on the host";
    written.set(position);
  }
  return success();
}

std::optional<unsigned> tazza::getUpdatedArgument(Operation *function,
                                                  unsigned result) {
  auto list = function->getAttrOfType<DenseI32ArrayAttr>(kUpdatesAttr);
  if (!list || result >= list.size() || list[result] < 0)
    return std::nullopt;
  return list[result];
}

OuterType OuterType::of(Operation *function, FunctionType type) {
  llvm::BitVector written(type.getNumInputs());
  SmallVector<Type> results;
  for (auto [number, result] : llvm::enumerate(type.getResults())) {
    if (std::optional<unsigned> position = getUpdatedArgument(function, number))
      written.set(*position);
    else
      results.push_back(result);
  }
  return {type.clone(type.getInputs(), results), std::move(written)};
}
