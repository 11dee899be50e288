//===- FunctionEdits.h - Tidies a function after a rewrite ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_SUPPORT_FUNCTIONEDITS_H
#define TAZZA_SUPPORT_FUNCTIONEDITS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tazza/Dialect/Annotations.h"

namespace mlir::tazza {

/// Erases the ops of a block, and of its subprograms, that have no effect and
/// no use.
inline void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op))
      op.erase();
    else if (op.hasTrait<HasSubprograms>())
      for (Region &region : op.getRegions())
        llvm::for_each(region, eraseDeadOps);
  }
}

/// Sets a function's type from its arguments and from what it returns. The
/// arguments that stay first keep their attributes.
inline void updateType(func::FuncOp function) {
  Block &body = function.front();
  function_interface_impl::setFunctionType(
      function,
      FunctionType::get(function.getContext(), body.getArgumentTypes(),
                        body.back().getOperandTypes()));
}

/// The type that a host program had in the tazza dialect. Null for any other
/// function.
inline FunctionType getSignature(Operation *function) {
  auto type = function->getAttrOfType<TypeAttr>(kSignatureAttr);
  return type ? dyn_cast<FunctionType>(type.getValue()) : nullptr;
}

/// Null unless `host` names a shape function that has a body.
inline func::FuncOp findShapeFunction(func::FuncOp host,
                                      const SymbolTable &symbols) {
  auto name = host->getAttrOfType<FlatSymbolRefAttr>(kShapeFunctionAttr);
  auto shapes = name ? symbols.lookup<func::FuncOp>(name.getAttr()) : nullptr;
  return shapes && !shapes.isExternal() ? shapes : nullptr;
}

} // namespace mlir::tazza

#endif // TAZZA_SUPPORT_FUNCTIONEDITS_H
