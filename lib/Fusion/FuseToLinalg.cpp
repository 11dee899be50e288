//===- FuseToLinalg.cpp - From primitives to kernels ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/KernelBuilder.h"
#include "Fusion/Passes.h"
#include "Fusion/Scalars.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_FUSETOLINALGPASS
#include "Fusion/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static RankedTensorType getStorageTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType())
      .clone(getStorageType(getDType(tensor)));
}

namespace {
/// Tensor ops are lowered on demand, where their data is first needed: at a
/// `tazza.to_size` or at the return. Every check that guards them precedes
/// that, and what is in memory by then is not computed again.
class FunctionLowering {
public:
  explicit FunctionLowering(func::FuncOp function)
      : function(function), ops(llvm::make_pointer_range(function.front())),
        builder(function.getLoc(), function.getContext()),
        sizes(function, SizeAnalysis::Requirements::Assume),
        memory(builder, sizes) {}

  LogicalResult run();

private:
  void bringToMemory(ValueRange values);
  void lower(ToSizeOp op);
  void lower(func::ReturnOp op);

  func::FuncOp function;
  SmallVector<Operation *> ops;
  ImplicitLocOpBuilder builder;
  SizeAnalysis sizes;
  Memory memory;
};
} // namespace

void FunctionLowering::bringToMemory(ValueRange values) {
  SmallVector<Value> wanted = llvm::map_to_vector(values, Memory::getViewed);
  auto isInMemory = [&](Value value) { return memory.contains(value); };
  for (const KernelPlan &plan : planKernels(wanted, isInMemory, sizes))
    for (auto [value, tensor] : llvm::zip_equal(
             plan.results, buildKernel(builder, plan, memory, sizes)))
      memory.add(value, tensor);
}

void FunctionLowering::lower(ToSizeOp op) {
  // Sizes that are read in a row can share a kernel.
  SmallVector<Value> inputs;
  for (Operation *next = op; isa<ToSizeOp>(next); next = next->getNextNode())
    inputs.push_back(next->getOperand(0));
  bringToMemory(inputs);
  Value data = tensor::ExtractOp::create(builder, memory.get(op.getInput()),
                                         ValueRange());
  Value size = arith::IndexCastOp::create(builder, op.getType(), data);
  op.replaceAllUsesWith(size);
}

void FunctionLowering::lower(func::ReturnOp op) {
  bringToMemory(op.getOperands());
  for (OpOperand &result : op->getOpOperands())
    result.set(memory.get(result.get(), getStorageTensorType(result.get())));
}

LogicalResult FunctionLowering::run() {
  for (Operation *op : ops)
    if (isa<DecomposableOpInterface, VJPOp, JVPOp>(op))
      return op->emitOpError("must first go through --tazza-decompose");

  FunctionType signature = function.getFunctionType();
  for (Type type :
       llvm::concat<const Type>(signature.getInputs(), signature.getResults()))
    if (!isa<RankedTensorType>(type))
      return function.emitOpError("must take and return ranked tensors, not ")
             << type;

  // The old arguments stay until the ops that use them are gone.
  Block &body = function.front();
  unsigned numArguments = body.getNumArguments();
  for (unsigned i = 0; i < numArguments; ++i) {
    Value old = body.getArgument(i);
    memory.addArgument(
        old, body.addArgument(getStorageTensorType(old), old.getLoc()));
  }

  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    if (failed(sizes.visit(op)))
      return failure();
    if (auto toSize = dyn_cast<ToSizeOp>(op); toSize && !op->use_empty())
      lower(toSize);
    if (auto returnOp = dyn_cast<func::ReturnOp>(op))
      lower(returnOp);
  }

  eraseDeadOps(function.front());
  for (unsigned i = 0; i < numArguments; ++i)
    body.getArgument(i).replaceAllUsesWith(body.getArgument(numArguments + i));
  body.eraseArguments(0, numArguments);
  updateType(function);
  function->setAttr(kSignatureAttr, TypeAttr::get(signature));
  return success();
}

namespace {
struct FuseToLinalgPass final
    : tazza::impl::FuseToLinalgPassBase<FuseToLinalgPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isExternal() && !function->hasAttr(kSignatureAttr) &&
        failed(FunctionLowering(function).run()))
      signalPassFailure();
  }
};
} // namespace
