//===- FlowBuffers.cpp - Buffers for loops and branches -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Tensors leave the carries and the results, and only scalars stay. The
// exception is a carry that cannot be updated in place: a loop then carries two
// buffers, and exchanges them after each step.

#include "Dispatch/BlockBuffers.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/TensorUses.h"

using namespace mlir;
using namespace mlir::tazza;

static SmallVector<OpResult> getTensorResults(Operation *op) {
  return llvm::filter_to_vector(op->getResults(), [](Value result) {
    return isa<TensorType>(result.getType());
  });
}

static bool isScalarValue(Value value) {
  return !isa<TensorType>(value.getType());
}

/// Moves the regions to an op without tensors, whose last operands are `extra`.
/// Returns its results for those.
static ValueRange dropTensors(ImplicitLocOpBuilder &b, Operation *op,
                              ValueRange extra) {
  SmallVector<Value> operands =
      llvm::filter_to_vector(ValueRange(op->getOperands()), isScalarValue);
  SmallVector<Value> kept =
      llvm::filter_to_vector(ValueRange(op->getResults()), isScalarValue);
  SmallVector<Type> types(ValueRange(kept).getTypes());
  llvm::append_range(operands, extra);
  llvm::append_range(types, extra.getTypes());
  Operation *made = cloneWithoutRegions(b, op, types, operands);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), made->getRegions())) {
    to.takeBody(from);
    for (Block &block : to)
      block.back().setOperands(llvm::filter_to_vector(
          ValueRange(block.back().getOperands()), isScalarValue));
  }
  for (auto [old, value] : llvm::zip(kept, made->getResults()))
    old.replaceAllUsesWith(value);
  return made->getResults().take_back(extra.size());
}

LogicalResult BlockBuffers::convertLoop(Operation *loop) {
  SmallVector<OpResult> carries = getTensorResults(loop);
  for (OpResult carry : carries)
    placeUpdate(*getUpdatedOperand(carry), carry);
  auto getCarried = [&](auto &&values, OpResult carry) {
    return values.take_back(loop->getNumResults())[carry.getResultNumber()];
  };

  // Each region sees a carry through a view, which a swap can redirect.
  SmallVector<SmallVector<Home, 0>, 2> regionHomes;
  Block &body = loop->getRegions().back().front();
  for (Region &region : loop->getRegions()) {
    Block &inner = region.front();
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&inner);
    SmallVector<Home, 0> &carryHomes = regionHomes.emplace_back();
    for (OpResult carry : carries) {
      Value argument = getCarried(inner.getArguments(), carry);
      Value view = createView(b, buffers.get(carry), buffers.getShape(carry));
      buffers.add(argument, view);
      carryHomes
          .emplace_back(view, argument,
                        getCarried(inner.back().getOperands(), carry))
          .maySwap = true;
    }
    if (failed(BlockBuffers(inner, buffers, carryHomes).run()))
      return failure();
  }

  SmallVector<Value> pairs;
  SmallVector<OpResult> swapped;
  for (auto [number, carry] : llvm::enumerate(carries)) {
    memref::AllocOp spare = regionHomes.back()[number].spare;
    if (!spare)
      continue;
    Shape shape = buffers.getShape(carry);
    swapped.push_back(carry);
    Value second = allocateBuffer(b, shape, getElementTypeOrSelf(carry));
    pairs.append({viewBuffer(b, buffers.get(carry), shape), second});
    for (auto [region, carryHomes] :
         llvm::zip_equal(loop->getRegions(), regionHomes)) {
      Value current = region.addArgument(second.getType(), loop->getLoc());
      Value next = region.addArgument(second.getType(), loop->getLoc());
      carryHomes[number].buffer.getDefiningOp()->setOperand(0, current);
      if (&region.front() == &body) {
        ImplicitLocOpBuilder inside(spare.getLoc(), spare);
        spare.replaceAllUsesWith(
            createView(inside, next, getBufferShape(spare)).getResult());
        buffers.retire(spare);
        std::swap(current, next);
      }
      Operation &end = region.front().back();
      end.insertOperands(end.getNumOperands(), {current, next});
    }
  }
  ValueRange last = dropTensors(b, loop, pairs);
  for (auto [number, carry] : llvm::enumerate(swapped)) {
    Value view = createView(b, last[2 * number], buffers.getShape(carry));
    buffers.add(carry, view);
    if (Home *home = locations.lookup(carry))
      home->current = view;
  }
  return success();
}

/// The tensor from outside that a branch yields, or updates and then yields.
static Value findOuterStart(Value yielded, Region &branch) {
  for (Value version = skipReshapes(yielded);;) {
    if (version.getParentRegion() != &branch)
      return version;
    OpOperand *input = getUpdatedOperand(version);
    if (!input)
      return nullptr;
    version = skipReshapes(input->get());
  }
}

/// `taken` has the tensors whose buffers other results have.
Home BlockBuffers::placeBranchResult(scf::IfOp branch, OpResult result,
                                     const Shape &shape,
                                     DenseSet<Value> &taken) {
  auto take = [&](Value tensor) {
    auto isInside = [&](OpOperand *use) {
      return branch->isAncestor(use->getOwner());
    };
    return mayTake(tensor, branch) &&
           llvm::all_of(getUsesFrom(tensor, branch), isInside) &&
           taken.insert(tensor).second;
  };
  auto settleIn = [&](Place place, Value occupant) {
    place.buffer = viewBuffer(b, place.buffer, shape);
    settle(result, place);
    return Home(place.buffer, occupant, /*yielded=*/nullptr);
  };
  for (Region &region : branch->getRegions())
    if (Value start = findOuterStart(
            region.front().back().getOperand(result.getResultNumber()), region);
        start && take(start))
      return settleIn(getPlace(start), start);
  if (Home *home = findOpenHome(result, branch);
      home && (!home->occupant || take(home->occupant)))
    return settleIn({home->current, home}, home->occupant);
  return settleIn({allocateBuffer(b, shape, getElementTypeOrSelf(result))},
                  nullptr);
}

LogicalResult BlockBuffers::convertBranch(scf::IfOp branch) {
  SmallVector<OpResult> results = getTensorResults(branch);
  SmallVector<Home, 0> resultHomes;
  DenseSet<Value> taken;
  for (OpResult result : results) {
    Shape shape = buffers.getShape(
        branch.thenYield().getOperand(result.getResultNumber()));
    if (!llvm::all_of(shape, [&](Size size) {
          return size.getConstant() ||
                 (size.getValue() &&
                  !branch->isAncestor(
                      size.getValue().getParentRegion()->getParentOp()));
        }))
      return branch.emitOpError(
          "must yield a reshape whose sizes come from outside");
    resultHomes.push_back(placeBranchResult(branch, result, shape, taken));
  }
  for (Region &region : branch->getRegions()) {
    if (region.empty())
      continue;
    SmallVector<Home, 0> sideHomes = resultHomes;
    for (auto [home, result] : llvm::zip_equal(sideHomes, results))
      home.yielded = region.front().back().getOperand(result.getResultNumber());
    if (failed(BlockBuffers(region.front(), buffers, sideHomes).run()))
      return failure();
  }
  dropTensors(b, branch, {});
  return success();
}
