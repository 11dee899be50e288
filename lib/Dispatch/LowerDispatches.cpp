//===- LowerDispatches.cpp - Turns kernels into functions -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Nests.h"
#include "Dispatch/Packing.h"
#include "Dispatch/Passes.h"
#include "Dispatch/Slices.h"
#include "Support/FunctionEdits.h"
#include "Support/Updates.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_LOWERDISPATCHESPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
/// What a kernel becomes. Both take the number of threads last.
struct Functions {
  func::FuncOp run, scratchSize;
};
} // namespace

/// Gives the kernel's temporaries their places in `scratch`, and returns its
/// size.
static FailureOr<Value> packScratch(Block &body, Value scratch) {
  auto allocs = llvm::to_vector(body.getOps<memref::AllocOp>());
  Value total;
  if (allocs.empty())
    return total;
  auto provide = [&](ImplicitLocOpBuilder &b, Size bytes) {
    total = SizeBuilder(b).materialize(bytes);
    return scratch;
  };
  if (failed(Packer(body).pack(allocs.front(), allocs, provide)))
    return failure();
  return total;
}

/// Repeats in `function` how `kernel` computes `total` from its scalars.
static LogicalResult defineScratchSize(func::FuncOp function, Block &kernel,
                                       Value total,
                                       const llvm::BitVector &sizesNothing) {
  Block &body = *function.addEntryBlock();
  auto b = ImplicitLocOpBuilder::atBlockEnd(function.getLoc(), &body);
  if (!total) {
    func::ReturnOp::create(b, SizeBuilder(b).materialize(0));
    return success();
  }
  IRMapping mapping;
  mapping.map(kernel.getArguments(), body.getArguments().drop_back());
  mapping.map(kernel.getArguments().back(), body.getArguments().back());
  for (Operation *op : getSlice(total, [](Operation *) { return true; })) {
    if (!isMemoryEffectFree(op) ||
        llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>))
      return op->emitOpError("cannot give the size of a kernel's scratch, "
                             "which depends on its scalars alone");
    b.clone(*op, mapping);
  }
  func::ReturnOp::create(b, mapping.lookup(total));
  for (unsigned position : sizesNothing.set_bits())
    if (!body.getArgument(position).use_empty())
      return function.emitOpError("depends on scalar ")
             << position << ", which is marked '" << kSizesNothingAttr << "'";
  return success();
}

static FailureOr<Functions> lower(KernelOp kernel, SymbolTable &symbols) {
  Builder builder(kernel);
  Type index = builder.getIndexType();
  SmallVector<Type> parameters(kernel.getArgumentTypes());
  SmallVector<Type> scalars(
      kernel.getArgumentTypes().take_until(llvm::IsaPred<MemRefType>));
  llvm::BitVector sizesNothing;
  for (unsigned position : llvm::seq(scalars.size()))
    sizesNothing.push_back(kernel.getArgAttr(position, kSizesNothingAttr) !=
                           nullptr);
  parameters.append({getScratchType(kernel.getContext()), index});
  scalars.push_back(index);

  Location location = kernel.getLoc();
  Functions made{func::FuncOp::create(location, kernel.getName(),
                                      builder.getFunctionType(parameters, {})),
                 func::FuncOp::create(location,
                                      (kernel.getName() + ".scratch").str(),
                                      builder.getFunctionType(scalars, index))};
  made.run.getBody().takeBody(kernel.getRegion());
  auto next = std::next(kernel->getIterator());
  SymbolTable::Visibility visibility = kernel.getVisibility();
  symbols.erase(kernel);
  for (func::FuncOp function : {made.run, made.scratchSize}) {
    function.setVisibility(visibility);
    symbols.insert(function, next);
  }
  if (made.run.isExternal())
    return made;

  Block &body = made.run.front();
  Value scratch = body.addArgument(parameters.end()[-2], location);
  Value threads = body.addArgument(index, location);
  auto b = ImplicitLocOpBuilder::atBlockEnd(location, &body);
  func::ReturnOp::create(b);
  body.walk([&](NumThreadsOp count) {
    count.replaceAllUsesWith(threads);
    count.erase();
  });
  FailureOr<Value> total = packScratch(body, scratch);
  if (failed(total) ||
      failed(defineScratchSize(made.scratchSize, body, *total, sizesNothing)))
    return failure();
  eraseDeadOps(body);
  return made;
}

static bool mayUseThreads(KernelOp kernel) {
  return kernel.isExternal() ||
         kernel.walk([](NumThreadsOp) { return WalkResult::interrupt(); })
             .wasInterrupted();
}

/// The attributes of the operands of the call that stands for `dispatch`.
static ArrayAttr markInputs(DispatchOp dispatch) {
  Builder b(dispatch);
  SmallVector<Attribute> all(dispatch->getNumOperands() + 1,
                             b.getDictionaryAttr({}));
  for (OpOperand &input : dispatch.getInputsMutable())
    all[input.getOperandNumber()] =
        b.getDictionaryAttr(b.getNamedAttr(kOnlyReadAttr, b.getUnitAttr()));
  return b.getArrayAttr(all);
}

static void replaceByCall(Operation *op, func::FuncOp callee, Value threads) {
  SmallVector<Value> operands(op->getOperands());
  operands.push_back(threads);
  IRRewriter rewriter(op);
  auto call = func::CallOp::create(rewriter, op->getLoc(), callee, operands);
  // Work that only reads what is to be updated can still be interrupted.
  if (auto dispatch = dyn_cast<DispatchOp>(op);
      dispatch && op->getParentOfType<func::FuncOp>()->hasAttr(kUpdatesAttr))
    call.setArgAttrsAttr(markInputs(dispatch));
  rewriter.replaceOp(op, call);
}

namespace {
struct LowerDispatchesPass final
    : tazza::impl::LowerDispatchesPassBase<LowerDispatchesPass> {
  void runOnOperation() override {
    if (failed(run()))
      signalPassFailure();
  }

  LogicalResult run();
  void findNumThreads(func::FuncOp host, SymbolTable &symbols, bool isNeeded);

  DenseMap<Operation *, Value> numThreads;
};
} // namespace

/// A host program asks only once, since another thread may change the number
/// between the sizing of a kernel's scratch and its use. If its shape function
/// hands a workspace over, the number goes with it.
void LowerDispatchesPass::findNumThreads(func::FuncOp host,
                                         SymbolTable &symbols, bool isNeeded) {
  if (numThreads.contains(host))
    return;
  func::FuncOp shapes = findShapeFunction(host, symbols);
  if (isNeeded && shapes && shapes != host &&
      !shapes->hasAttr(kShapeFunctionAttr) &&
      llvm::any_of(shapes.getResultTypes(), llvm::IsaPred<MemRefType>)) {
    findNumThreads(shapes, symbols, isNeeded);
    Operation &end = shapes.front().back();
    end.insertOperands(end.getNumOperands(), numThreads[shapes]);
    numThreads[host] =
        host.front().addArgument(IndexType::get(&getContext()), host.getLoc());
    updateType(shapes);
    updateType(host);
    return;
  }
  auto b = ImplicitLocOpBuilder::atBlockBegin(host.getLoc(), &host.front());
  numThreads[host] =
      isNeeded ? Value(NumThreadsOp::create(b)) : SizeBuilder(b).materialize(1);
}

LogicalResult LowerDispatchesPass::run() {
  ModuleOp module = getOperation();
  if (failed(transformKernels(module, [](KernelOp kernel) -> LogicalResult {
        SmallVector<Operation *> nests = getBufferNests(kernel);
        if (nests.empty())
          return success();
        return nests.front()->emitOpError("must first be turned into loops");
      })))
    return failure();

  SmallVector<Operation *> uses;
  for (auto host : module.getOps<func::FuncOp>())
    host.walk([&](Operation *op) {
      if (isa<DispatchOp, ScratchSizeOp>(op))
        uses.push_back(op);
    });
  SymbolTable symbols(module);
  auto kernels = llvm::to_vector(module.getOps<KernelOp>());
  bool needsThreads = llvm::any_of(kernels, mayUseThreads);
  DenseMap<StringAttr, Functions> functions;
  for (KernelOp kernel : kernels) {
    StringAttr name = kernel.getSymNameAttr();
    FailureOr<Functions> made = lower(kernel, symbols);
    if (failed(made))
      return failure();
    functions[name] = *made;
  }

  numThreads.clear();
  for (Operation *op : uses) {
    auto host = op->getParentOfType<func::FuncOp>();
    findNumThreads(host, symbols, needsThreads);
    auto dispatch = dyn_cast<DispatchOp>(op);
    FlatSymbolRefAttr name = dispatch ? dispatch.getKernelAttr()
                                      : cast<ScratchSizeOp>(op).getKernelAttr();
    const Functions &made = functions.at(name.getAttr());
    replaceByCall(op, dispatch ? made.run : made.scratchSize, numThreads[host]);
  }
  return success();
}
