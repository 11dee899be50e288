//===- Instrumentation.cpp - Has dispatches report their work -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Instrumentation.h"

#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"
#include "Dispatch/Slices.h"
#include "Support/Costs.h"
#include "Support/FunctionEdits.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tazza;

/// The sizes of the loops around a nest's body.
static Shape getLoopSizes(Operation *nest) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(nest))
    return getExtents(structured);
  if (auto attention = dyn_cast<AttentionKernelOp>(nest)) {
    Shape scores = getBufferShape(attention.getInputs()[AttentionKernelOp::Q]);
    scores.back() =
        getBufferShape(attention.getInputs()[AttentionKernelOp::K]).end()[-2];
    return scores;
  }
  if (auto sort = dyn_cast<SortKernelOp>(nest))
    return getBufferShape(sort.getInput());
  Shape sizes =
      getBufferShape(cast<DestinationStyleOpInterface>(nest).getDpsInits()[0]);
  if (auto scatter = dyn_cast<ScatterKernelOp>(nest))
    sizes[1] = getBufferShape(scatter.getIndices())[0];
  return sizes;
}

namespace {
/// Builds, in the host program, the amounts of work that a dispatch does.
class WorkCounter {
public:
  WorkCounter(ImplicitLocOpBuilder &b, DispatchOp dispatch, KernelOp kernel);

  /// Each element of an argument that the kernel reaches counts once.
  Size countBytes();
  Size getOperations() const { return operations; }

private:
  void add(Operation *nest);
  Size countProducts(AttentionKernelOp kernel, Size numScores);
  Size multiplyInHost(ArrayRef<Size> sizes);

  ImplicitLocOpBuilder &b;
  SizeBuilder math;
  IRMapping inHost;
  llvm::MapVector<Value, Size> accesses;
  DenseMap<Value, Size> capacities;
  Size operations = 0;
};
} // namespace

WorkCounter::WorkCounter(ImplicitLocOpBuilder &b, DispatchOp dispatch,
                         KernelOp kernel)
    : b(b), math(b) {
  inHost.map(kernel.getArguments(), dispatch.getKernelOperands());
  for (Operation *nest : getBufferNests(kernel))
    add(nest);
}

Size WorkCounter::multiplyInHost(ArrayRef<Size> sizes) {
  auto isNew = [&](Operation *op) {
    return !inHost.contains(op->getResult(0));
  };
  for (Operation *op : getSlice(getDynamicSizes(sizes), isNew))
    b.clone(*op, inHost);
  Size product = 1;
  for (Size size : llvm::make_filter_range(sizes, std::mem_fn(&Size::isKnown)))
    product = math.mul(
        product, size.getValue() ? Size(inHost.lookup(size.getValue())) : size);
  return product;
}

void WorkCounter::add(Operation *nest) {
  Size points = multiplyInHost(getLoopSizes(nest));
  auto attention = dyn_cast<AttentionKernelOp>(nest);
  nest->walk([&](Operation *op) {
    for (Value buffer : op->getOperands()) {
      if (!isa<MemRefType>(buffer.getType()))
        continue;
      Value whole = getWholeBuffer(buffer);
      if (!isa<BlockArgument>(whole))
        continue;
      Size &count = accesses.try_emplace(whole, 0).first->second;
      count = math.add(count, op == attention
                                  ? multiplyInHost(getBufferShape(buffer))
                                  : points);
      if (!capacities.contains(whole))
        capacities[whole] =
            multiplyInHost(getBufferShape(getDenseBuffer(buffer)));
    }
  });
  if (isa<SortKernelOp>(nest))
    return;
  int64_t perPoint = countArithmetic(nest->getRegion(0));
  if (auto contraction = dyn_cast<ContractKernelOp>(nest)) {
    // A term is two ops. The others are mostly the epilogue's.
    operations = math.add(operations, math.mul(points, 2));
    points = multiplyInHost(getBufferShape(contraction.getOutputs()[0]));
    --perPoint;
  }
  if (attention)
    operations = math.add(operations, countProducts(attention, points));
  operations = math.add(operations, math.mul(points, perPoint));
}

/// Each term is two ops. Those that a causal mask hides are not counted.
Size WorkCounter::countProducts(AttentionKernelOp kernel, Size numScores) {
  Shape scores = getLoopSizes(kernel);
  if (kernel.getCausal()) {
    Size numKeys = multiplyInHost(scores.pop_back_val());
    Size numQueries = multiplyInHost(scores.pop_back_val());
    Size side = math.min(numQueries, numKeys);
    Size hidden = math.div(math.mul(side, math.max(math.sub(side, 1), 0)), 2);
    numScores = math.mul(multiplyInHost(scores),
                         math.sub(math.mul(numQueries, side), hidden));
  }
  auto countTerms = [&](unsigned input, int64_t numProducts) {
    Size width = getBufferShape(kernel.getInputs()[input]).back();
    return math.mul(multiplyInHost(width), 2 * numProducts);
  };
  bool isGradient = kernel.isGradient();
  return math.mul(
      numScores,
      math.add(countTerms(AttentionKernelOp::K, isGradient ? 3 : 1),
               countTerms(AttentionKernelOp::V, isGradient ? 2 : 1)));
}

Size WorkCounter::countBytes() {
  Size bytes = 0;
  for (auto [buffer, count] : accesses)
    bytes = math.add(bytes, math.mul(math.min(count, capacities[buffer]),
                                     getElementBytes(buffer)));
  return bytes;
}

static DispatchSite describe(DispatchOp dispatch) {
  DispatchSite site{dispatch.getKernel().str(), {}};
  dispatch.getLoc()->walk([&](Location location) {
    if (auto place = dyn_cast<FileLineColRange>(location))
      site.source[place.getFilename().str()].insert(place.getStartLine());
    return WalkResult::advance();
  });
  return site;
}

FailureOr<std::vector<DispatchSite>>
tazza::instrumentDispatches(ModuleOp module, int64_t token) {
  SymbolTable symbols(module);
  ImplicitLocOpBuilder b(module.getLoc(), module.getContext());
  auto hosts = llvm::to_vector(module.getOps<func::FuncOp>());
  for (StringRef name : {kEnterHook, kBeginHook, kEndHook}) {
    if (Operation *other = symbols.lookup(name))
      return other->emitOpError("has a name that profiling needs");
    SmallVector<Type> parameters(name == kEndHook ? 4 : 1, b.getIndexType());
    auto hook =
        func::FuncOp::create(b, name, b.getFunctionType(parameters, {}));
    hook.setPrivate();
    symbols.insert(hook);
  }
  auto callHook = [&](StringRef name, Shape operands) {
    operands.insert(operands.begin(), token);
    func::CallOp::create(b, name, TypeRange(),
                         SizeBuilder(b).materialize(operands));
  };

  std::vector<DispatchSite> sites;
  for (func::FuncOp host : hosts) {
    SmallVector<DispatchOp> dispatches;
    host.walk([&](DispatchOp dispatch) { dispatches.push_back(dispatch); });
    for (DispatchOp dispatch : dispatches) {
      b.setInsertionPoint(dispatch);
      WorkCounter work(b, dispatch,
                       symbols.lookup<KernelOp>(dispatch.getKernel()));
      Size bytes = work.countBytes();
      callHook(kBeginHook, {});
      b.setInsertionPointAfter(dispatch);
      callHook(kEndHook, {std::ssize(sites), bytes, work.getOperations()});
      sites.push_back(describe(dispatch));
    }
    if (!getSignature(host))
      continue;
    func::FuncOp shapes = findShapeFunction(host, symbols);
    b.setInsertionPointToStart(&(shapes ? shapes : host).front());
    callHook(kEnterHook, {});
  }
  return sites;
}
