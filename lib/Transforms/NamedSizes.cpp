//===- NamedSizes.cpp - The names of arguments and their sizes ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/NamedSizes.h"

#include "Support/ABI.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tazza;

LogicalResult tazza::verifyNames(func::FuncOp function) {
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    Attribute name = function.getArgAttr(position, kArgumentNameAttr);
    if (name && !isa<StringAttr>(name))
      return function.emitOpError("needs a string for the '")
             << kArgumentNameAttr << "' of argument " << position;
    Attribute sizes = function.getArgAttr(position, kSizeNamesAttr);
    auto list = dyn_cast_if_present<ArrayAttr>(sizes);
    int64_t rank = cast<ShapedType>(type).getRank();
    if (sizes && (!list || std::ssize(list) != rank ||
                  !llvm::all_of(list, llvm::IsaPred<StringAttr>)))
      return function.emitOpError("needs a list of ")
             << rank << " strings for the '" << kSizeNamesAttr
             << "' of argument " << position;
  }
  return success();
}

StringRef tazza::getArgumentName(func::FuncOp function, unsigned position) {
  auto name =
      function.getArgAttrOfType<StringAttr>(position, kArgumentNameAttr);
  return name ? name.getValue() : "";
}

StringRef tazza::getSizeName(func::FuncOp function, unsigned position,
                             unsigned axis) {
  auto list = function.getArgAttrOfType<ArrayAttr>(position, kSizeNamesAttr);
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
      StringRef name = getSizeName(function, position, axis);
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
