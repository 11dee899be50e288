//===- ChainSharing.cpp - Computes costly values once a tile --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Schedule/ChainSharing.h"

#include "Dispatch/Buffers.h"
#include "Support/Costs.h"

#include <map>

using namespace mlir;
using namespace mlir::tazza;

/// A division is done again sooner than it is stored and loaded.
static constexpr int64_t kMinSharedCost = 16;
/// Each takes a tile of the cache.
static constexpr size_t kMaxShared = 4;

namespace {
/// Finds the values that kernels with the same loops compute alike.
class ValueNumbering {
public:
  void add(linalg::GenericOp kernel);

  /// The first value that is equal to this one, at each point.
  Value getLeader(Value value) const { return leaders.lookup_or(value, value); }
  /// Whether it changes along every loop, and so is never hoisted.
  bool isFullSize(Value value) const { return fullSize.contains(value); }

private:
  using Key = SmallVector<const void *>;

  void number(Value value, const Key &key) {
    leaders[value] = known.try_emplace(key, value).first->second;
  }

  std::map<Key, Value> known;
  DenseMap<Value, Value> leaders;
  DenseSet<Value> fullSize;
};
} // namespace

void ValueNumbering::add(linalg::GenericOp kernel) {
  SmallVector<unsigned> dims = getLongDims(getExtents(kernel));
  for (OpOperand *input : kernel.getDpsInputOperands()) {
    AffineMap map = kernel.getMatchingIndexingMap(input);
    Value element = kernel.getMatchingBlockArgument(input);
    number(element,
           {input->get().getAsOpaquePointer(), map.getAsOpaquePointer()});
    if (llvm::all_of(dims, [&](unsigned d) { return map.isFunctionOfDim(d); }))
      fullSize.insert(element);
  }
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (op.getNumRegions() > 0 || !isMemoryEffectFree(&op))
      continue;
    Value result = op.getResult(0);
    Key key{op.getName().getAsOpaquePointer(),
            op.getAttrDictionary().getAsOpaquePointer(),
            result.getType().getAsOpaquePointer()};
    for (Value operand : op.getOperands()) {
      key.push_back(getLeader(operand).getAsOpaquePointer());
      if (isFullSize(operand))
        fullSize.insert(result);
    }
    number(result, key);
  }
}

/// Makes the kernel that computes `value` store it, and returns the buffer.
static Value addOutput(Value value) {
  auto kernel = cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  Value buffer = allocateBuffer(b, getExtents(kernel), value.getType());
  SmallVector<AffineMap> maps = kernel.getIndexingMapsArray();
  maps.push_back(b.getMultiDimIdentityMap(kernel.getNumLoops()));
  kernel.getOutputsMutable().append(buffer);
  kernel.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  kernel.getBody()->addArgument(value.getType(), b.getLoc());
  Operation *yield = kernel.getBody()->getTerminator();
  yield->insertOperands(yield->getNumOperands(), value);
  return buffer;
}

static Value addInput(linalg::GenericOp kernel, Value buffer) {
  Builder b(kernel);
  int64_t position = kernel.getNumDpsInputs();
  SmallVector<AffineMap> maps = kernel.getIndexingMapsArray();
  maps.insert(maps.begin() + position,
              b.getMultiDimIdentityMap(kernel.getNumLoops()));
  kernel.getInputsMutable().append(buffer);
  kernel.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  return kernel.getBody()->insertArgument(
      position, getElementTypeOrSelf(buffer), kernel.getLoc());
}

void tazza::shareCostlyValues(const RowChain &chain) {
  const RowChain::Member &first = chain.members.front();
  SmallVector<linalg::GenericOp> kernels;
  ValueNumbering numbering;
  for (const RowChain::Member &member : chain.members)
    if (member.rowDims == first.rowDims &&
        getExtents(member.kernel) == getExtents(first.kernel))
      numbering.add(kernels.emplace_back(member.kernel));

  // Going backwards, a value is shared only if no shared one replaces its uses.
  DenseMap<Value, Value> buffers;
  for (linalg::GenericOp kernel : llvm::reverse(kernels)) {
    for (Operation &op : llvm::make_early_inc_range(
             llvm::drop_begin(llvm::reverse(*kernel.getBody())))) {
      Value value = op.getResult(0), leader = numbering.getLeader(value);
      if (!value.use_empty() && getCost(&op).time >= kMinSharedCost &&
          numbering.isFullSize(value) &&
          leader.getParentBlock() != kernel.getBody() &&
          (buffers.contains(leader) || buffers.size() < kMaxShared)) {
        Value &buffer = buffers[leader];
        if (!buffer)
          buffer = addOutput(leader);
        value.replaceAllUsesWith(addInput(kernel, buffer));
      }
      if (isOpTriviallyDead(&op))
        op.erase();
    }
  }
}
