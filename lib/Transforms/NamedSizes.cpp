//===- NamedSizes.cpp - The names of tensors and their sizes --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/NamedSizes.h"

#include "Support/ABI.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

static LogicalResult verifyNamesOf(func::FuncOp function, StringRef kind,
                                   size_t position, Type type,
                                   DictionaryAttr attributes) {
  if (!attributes)
    return success();
  Attribute name = attributes.get(kArgumentNameAttr);
  if (name && !isa<StringAttr>(name))
    return function.emitOpError("needs a string for the '")
           << kArgumentNameAttr << "' of " << kind << " " << position;
  Attribute sizes = attributes.get(kSizeNamesAttr);
  auto list = dyn_cast_if_present<ArrayAttr>(sizes);
  int64_t rank = cast<ShapedType>(type).getRank();
  if (sizes && (!list || std::ssize(list) != rank ||
                !llvm::all_of(list, llvm::IsaPred<StringAttr>)))
    return function.emitOpError("needs a list of ")
           << rank << " strings for the '" << kSizeNamesAttr << "' of " << kind
           << " " << position;
  return success();
}

LogicalResult tazza::verifyNames(func::FuncOp function) {
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
    if (failed(verifyNamesOf(function, "argument", position, type,
                             function.getArgAttrDict(position))))
      return failure();
  for (auto [position, type] : llvm::enumerate(function.getResultTypes()))
    if (failed(verifyNamesOf(function, "result", position, type,
                             function.getResultAttrDict(position))))
      return failure();
  return success();
}

StringRef TensorNames::getName() const {
  auto name =
      attributes ? attributes.getAs<StringAttr>(kArgumentNameAttr) : nullptr;
  return name ? name.getValue() : "";
}

StringRef TensorNames::getSizeName(unsigned axis) const {
  auto list =
      attributes ? attributes.getAs<ArrayAttr>(kSizeNamesAttr) : nullptr;
  return list ? cast<StringAttr>(list[axis]).getValue() : "";
}

void tazza::checkNamedSizes(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  SizeBuilder math(b);
  struct Use {
    Size size;
    unsigned position;
  };
  llvm::StringMap<Use> firstUses;
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    if (!function.getArgAttr(position, kSizeNamesAttr))
      continue;
    for (auto [axis, size] : llvm::enumerate(Composer(b).getShape(argument))) {
      StringRef name =
          TensorNames::ofArgument(function, position).getSizeName(axis);
      auto [first, isNew] = firstUses.try_emplace(name, Use{size, position});
      if (isNew || name.empty())
        continue;
      std::string message =
          "the size '" + escapeHoles(name) +
          llvm::formatv("' is {{} in argument {0}, but {{} in argument {1}",
                        first->second.position, position)
              .str();
      Size isEqual = math.equal(first->second.size, size);
      CheckOp::create(b, math.materializeCondition(isEqual), ErrorKind::Value,
                      message, math.materialize({first->second.size, size}));
    }
  }
}
