//===- FuseToLinalg.cpp - From primitives to kernels ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Fusion/AttentionKernel.h"
#include "Fusion/ImportNest.h"
#include "Fusion/KernelBuilder.h"
#include "Fusion/KernelCount.h"
#include "Fusion/Passes.h"
#include "Fusion/Scalars.h"
#include "Support/FunctionEdits.h"
#include "Transforms/Decompose.h"
#include "Transforms/InputRules.h"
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
/// `tazza.to_size`, a user's nest or the return. Every check that guards them
/// precedes that, and what is in memory by then is not computed again.
class FunctionLowering {
public:
  explicit FunctionLowering(func::FuncOp function)
      : function(function), ops(llvm::make_pointer_range(function.front())),
        builder(function.getLoc(), function.getContext()),
        sizes(function, SizeAnalysis::Requirements::Assume),
        memory(builder, sizes) {}

  LogicalResult run(int64_t *count = nullptr);

private:
  void bringToMemory(ValueRange values);
  void fuse(ValueRange values);
  void build(KernelPlan plan);
  void lowerAttention(Operation *op);
  void lower(ToSizeOp op);
  void lower(linalg::GenericOp op);
  void lower(func::ReturnOp op);

  func::FuncOp function;
  SmallVector<Operation *> ops;
  ImplicitLocOpBuilder builder;
  SizeAnalysis sizes;
  Memory memory;
  KernelCounter counter{sizes};
};
} // namespace

/// Attention has a kernel to itself, so the ops between two are fused apart.
void FunctionLowering::bringToMemory(ValueRange values) {
  SetVector<Operation *> needed;
  auto reach = [&](ValueRange operands) {
    for (Value value : operands)
      if (isa<TensorType>(value.getType()) && !memory.contains(value))
        needed.insert(value.getDefiningOp());
  };
  reach(values);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (size_t next = 0; next < needed.size(); ++next)
    reach(needed[next]->getOperands());
  SmallVector<Operation *> attention =
      llvm::filter_to_vector(needed, llvm::IsaPred<AttendOp, AttendGradientOp>);
  llvm::sort(attention, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : attention)
    lowerAttention(op);
  fuse(values);
}

void FunctionLowering::lowerAttention(Operation *op) {
  fuse(getTensorsReadByAttention(op));
  for (auto [value, tensor] : llvm::zip(
           op->getResults(), buildAttention(builder, op, memory, sizes))) {
    memory.add(value, tensor);
    counter.addStored(value);
  }
  counter.addNest();
}

void FunctionLowering::fuse(ValueRange values) {
  SmallVector<Value> wanted = llvm::map_to_vector(values, Memory::getViewed);
  auto isInMemory = [&](Value value) { return memory.contains(value); };
  for (KernelPlan &plan : planKernels(wanted, isInMemory, sizes))
    build(std::move(plan));
}

void FunctionLowering::build(KernelPlan plan) {
  SmallVector<Value> tensors = buildKernel(builder, plan, memory, sizes);
  if (tensors.empty()) {
    KernelPlan sums;
    sums.contraction = std::exchange(plan.contraction, nullptr);
    sums.results.push_back(sums.contraction);
    sums.domain = sizes.getShape(sums.contraction);
    build(std::move(sums));
    return build(std::move(plan));
  }
  for (auto [value, tensor] : llvm::zip_equal(plan.results, tensors)) {
    memory.add(value, tensor);
    counter.addStored(value);
  }
  if (plan.getIndexedStore() || plan.contraction)
    counter.addNest();
  else
    counter.addNest(plan.domain);
}

void FunctionLowering::lower(linalg::GenericOp op) {
  bringToMemory(getTensorsRead(op));
  importNest(builder, op, memory, sizes);
  Shape domain(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        domain[dim.getPosition()] = sizes.getShape(operand.get())[axis];
  counter.addNest(domain);
  for (Value result : op.getResults())
    counter.addStored(result);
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

LogicalResult FunctionLowering::run(int64_t *count) {
  for (Operation *op : ops) {
    if (isNamedOp(op) || isa<VJPOp, JVPOp>(op))
      return op->emitOpError("must first go through --tazza-decompose");
    if (isa<ContractOp>(op) && (isHalf(getDType(op->getResult(0))) ||
                                getDType(op->getResult(0)).isInteger(1)))
      return op->emitOpError("must first go through --tazza-decompose");
    if (isa<OverlapAddOp>(op))
      return op->emitOpError("must first go through --tazza-simplify");
    if (op->getNumRegions() > 0 && failed(verifyInputOp(op)))
      return failure();
  }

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
    counter.addStored(old);
  }

  for (Operation *op : ops) {
    builder.setInsertionPoint(op);
    if (failed(sizes.visit(op)))
      return failure();
    counter.visit(op);
    if (auto nest = dyn_cast<linalg::GenericOp>(op); nest && !op->use_empty())
      lower(nest);
    if (auto toSize = dyn_cast<ToSizeOp>(op); toSize && !op->use_empty())
      lower(toSize);
    if (auto returnOp = dyn_cast<func::ReturnOp>(op))
      lower(returnOp);
  }

  // The counter knows values that are about to go.
  if (count)
    *count = counter.count();
  eraseDeadOps(function.front());
  for (unsigned i = 0; i < numArguments; ++i)
    body.getArgument(i).replaceAllUsesWith(body.getArgument(numArguments + i));
  body.eraseArguments(0, numArguments);
  updateType(function);
  function->setAttr(kSignatureAttr, TypeAttr::get(signature));
  return success();
}

FailureOr<int64_t> tazza::fuseAndCount(func::FuncOp function) {
  function.getContext()
      ->loadDialect<linalg::LinalgDialect, math::MathDialect,
                    scf::SCFDialect>();
  int64_t count = 0;
  if (failed(FunctionLowering(function).run(&count)))
    return failure();
  return count;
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
