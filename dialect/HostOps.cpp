//===- HostOps.cpp - Kernels, and the ops that run them -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "mlir/Interfaces/FunctionImplementation.h"
#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

MemRefType tazza::getScratchType(MLIRContext *context) {
  return MemRefType::get({ShapedType::kDynamic}, IntegerType::get(context, 8));
}

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                     TypeRange parameters) {
  build(builder, state, name, builder.getFunctionType(parameters, {}),
        builder.getStringAttr("private"), /*arg_attrs=*/nullptr,
        /*res_attrs=*/nullptr);
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &result) {
  auto buildType = [](Builder &builder, ArrayRef<Type> arguments,
                      ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(arguments, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name), buildType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void KernelOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

static bool isScalar(Type type) { return type.isSignlessIntOrIndexOrFloat(); }

LogicalResult KernelOp::verify() {
  if (!getResultTypes().empty())
    return emitOpError("cannot have results: it writes to its buffers");
  for (Type type : getArgumentTypes().drop_while(isScalar)) {
    auto buffer = dyn_cast<MemRefType>(type);
    if (!buffer || !buffer.getLayout().isIdentity() ||
        buffer.getMemorySpace() || !isScalar(buffer.getElementType()))
      return emitOpError("takes scalars and then dense buffers, not ") << type;
  }
  WalkResult found = getRegion().walk([](Operation *op) {
    if (!isa<CheckOp, DispatchOp, PrintOp, ScratchSizeOp, CallOpInterface>(op))
      return WalkResult::advance();
    op->emitOpError("belongs in a host program, not in a kernel");
    return WalkResult::interrupt();
  });
  return failure(found.wasInterrupted());
}

/// `select` picks the kernel's arguments that `operands` are for.
static LogicalResult
verifyKernelUse(Operation *user, FlatSymbolRefAttr name, ValueRange operands,
                SymbolTableCollection &symbols,
                function_ref<ArrayRef<Type>(ArrayRef<Type>)> select) {
  auto kernel = symbols.lookupNearestSymbolFrom<KernelOp>(user, name);
  if (!kernel)
    return user->emitOpError("needs ") << name << " to be a 'tazza.kernel'";
  ArrayRef<Type> expected = select(kernel.getArgumentTypes());
  if (!llvm::equal(expected, operands.getTypes()))
    return user->emitOpError("passes (")
           << operands.getTypes() << "), but " << name << " takes (" << expected
           << ")";
  return success();
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyKernelUse(*this, getKernelAttr(), getKernelOperands(),
                         symbolTable,
                         [](ArrayRef<Type> types) { return types; });
}

void DispatchOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &input : getInputsMutable())
    effects.emplace_back(MemoryEffects::Read::get(), &input);
  for (OpOperand &output : getOutputsMutable()) {
    effects.emplace_back(MemoryEffects::Read::get(), &output);
    effects.emplace_back(MemoryEffects::Write::get(), &output);
  }
  effects.emplace_back(MemoryEffects::Write::get(), &getScratchMutable());
}

LogicalResult
ScratchSizeOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyKernelUse(
      *this, getKernelAttr(), getScalars(), symbolTable,
      [](ArrayRef<Type> types) { return types.take_while(isScalar); });
}
