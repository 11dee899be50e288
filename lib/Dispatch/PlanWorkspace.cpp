//===- PlanWorkspace.cpp - Places temporaries in one block ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"
#include "Dispatch/Packing.h"
#include "Dispatch/Passes.h"
#include "Dispatch/Phases.h"
#include "Dispatch/Slices.h"
#include "Support/HostFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

#include <map>

namespace mlir::tazza {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static bool isConstantScalar(Value value) {
  return matchPattern(value, m_Constant());
}

/// The sizes of an allocation that may be read from data, or be sound only once
/// a check has passed.
static SmallVector<void *> getOpenSizes(memref::AllocOp alloc) {
  SmallVector<void *> sizes;
  for (Value size : alloc.getDynamicSizes())
    if (auto scratch = size.getDefiningOp<ScratchSizeOp>();
        !scratch || !llvm::all_of(scratch.getScalars(), isConstantScalar))
      sizes.push_back(size.getAsOpaquePointer());
  return sizes;
}

/// Nothing is freed before the call ends. So an allocation takes over an
/// earlier one that is dead by then, if that turns out to be large enough.
static void recycleAllocations(Block &body) {
  struct Memory {
    Value bytes;
    Size capacity;
  };
  Packer packer(body);
  auto allocs = llvm::map_to_vector(
      body.getOps<memref::AllocOp>(), [&](memref::AllocOp alloc) {
        return std::pair(alloc, packer.findLifetime(alloc));
      });
  std::multimap<int64_t, Memory> byLastUse;
  for (auto [alloc, lifetime] : allocs) {
    if (alloc.getDynamicSizes().empty())
      continue;
    Size needed = alloc.getDynamicSizes().front();
    Memory memory{alloc, needed};
    if (auto live = byLastUse.lower_bound(lifetime.first);
        live != byLastUse.begin()) {
      Memory dead = byLastUse.extract(std::prev(live)).mapped();
      ImplicitLocOpBuilder b(alloc.getLoc(), alloc);
      SizeBuilder math(b);
      Size fits = math.lessEqual(needed, dead.capacity);
      Value fresh =
          allocateBuffer(b, math.select(fits, 0, needed), b.getI8Type());
      memory = {arith::SelectOp::create(b, math.materializeCondition(fits),
                                        dead.bytes, fresh),
                math.max(needed, dead.capacity)};
      alloc.replaceAllUsesWith(memory.bytes);
      alloc.erase();
    }
    byLastUse.emplace(lifetime.second, memory);
  }
}

/// Computes ahead of a counted loop the size that `slice` gives inside it. That
/// may be unsound if the loop has no step, and is then 0.
static Value computeIfEntered(scf::ForOp loop, ArrayRef<Operation *> slice,
                              Value size) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value isEntered = arith::CmpIOp::create(
      b, arith::CmpIPredicate::slt, loop.getLowerBound(), loop.getUpperBound());
  auto guard =
      scf::IfOp::create(b, size.getType(), isEntered, /*withElseRegion=*/true);
  b.setInsertionPointToStart(guard.thenBlock());
  IRMapping copies;
  for (Operation *op : slice)
    b.clone(*op, copies);
  scf::YieldOp::create(b, copies.lookupOrDefault(size));
  b.setInsertionPointToStart(guard.elseBlock());
  scf::YieldOp::create(b, SizeBuilder(b).materialize(0));
  return guard.getResult(0);
}

/// Moves an allocation ahead of its loop or branch, if its size is known there.
static void hoistAllocation(memref::AllocOp alloc, bool followsCheck) {
  Operation *parent = alloc->getParentOp();
  std::optional<SmallVector<Operation *>> slice =
      findInvariantSlice(alloc.getDynamicSizes(), parent);
  if (!slice)
    return;
  bool isOpen =
      llvm::any_of(
          getSlice(alloc.getDynamicSizes(), [](Operation *) { return true; }),
          [](Operation *op) {
            return llvm::any_of(op->getOperands(),
                                llvm::IsaPred<BlockArgument>) ||
                   !isMemoryEffectFree(op);
          }) ||
      llvm::any_of(alloc.getDynamicSizes(), llvm::IsaPred<BlockArgument>);
  if (isOpen && followsCheck)
    return;
  auto loop = dyn_cast<scf::ForOp>(parent);
  if (isOpen && loop &&
      !SizeBuilder().less(loop.getLowerBound(), loop.getUpperBound()).is(1))
    alloc->setOperand(0, computeIfEntered(loop, *slice, alloc.getOperand(0)));
  else
    for (Operation *op : *slice)
      op->moveBefore(parent);
  alloc->moveBefore(parent);
}

/// Loads and checks part a host program into phases. A phase allocates only for
/// the temporaries whose sizes no earlier one has seen, and does so before its
/// first effect.
static LogicalResult planWorkspace(Block &body) {
  for (Operation *op :
       llvm::filter_to_vector(llvm::make_pointer_range(body), isLoopOrBranch))
    for (Region &region : op->getRegions())
      if (!region.empty() && failed(planWorkspace(region.front())))
        return failure();

  llvm::MapVector<Operation *, SmallVector<memref::AllocOp>> tenants;
  std::map<SmallVector<void *>, Operation *> anchors;
  Operation *anchor = nullptr;
  for (Operation &op : body) {
    if (isa<CheckOp>(op) || decidesSizes(&op))
      anchor = nullptr;
    else if (!anchor && !isMemoryEffectFree(&op))
      anchor = &op;
    if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      anchors.try_emplace({}, anchor);
      auto found = anchors.try_emplace(getOpenSizes(alloc), anchor).first;
      tenants[found->second].push_back(alloc);
    }
  }

  // An anchor may be a tenant of an earlier phase, so the later ones go first.
  Packer packer(body);
  for (auto &[start, allocs] : llvm::reverse(tenants))
    if (failed(
            packer.pack(start, allocs, [](ImplicitLocOpBuilder &b, Size bytes) {
              return allocateBuffer(b, bytes, b.getI8Type());
            })))
      return failure();
  if (isLoopOrBranch(body.getParentOp())) {
    bool followsCheck = false;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body))) {
      followsCheck |= isa<CheckOp>(op);
      if (auto alloc = dyn_cast<memref::AllocOp>(op))
        hoistAllocation(alloc, followsCheck);
    }
  }
  recycleAllocations(body);
  return success();
}

namespace {
struct PlanWorkspacePass final
    : tazza::impl::PlanWorkspacePassBase<PlanWorkspacePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isExternal() && failed(planWorkspace(function.front())))
      signalPassFailure();
  }
};
} // namespace
