//===- PlanWorkspace.cpp - Places temporaries in one block ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"
#include "Dispatch/Packing.h"
#include "Dispatch/Passes.h"

#include <map>

namespace mlir::tazza {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// The sizes of an allocation that may be read from data, or be sound only once
/// a check has passed.
static SmallVector<void *> getOpenSizes(memref::AllocOp alloc) {
  SmallVector<void *> sizes;
  for (Value size : alloc.getDynamicSizes())
    if (Operation *op = size.getDefiningOp();
        !isa_and_present<ScratchSizeOp>(op) || op->getNumOperands() > 0)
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

/// Loads and checks part a host program into phases. A phase allocates only for
/// the temporaries whose sizes no earlier one has seen, and does so before its
/// first effect.
static LogicalResult planWorkspace(Block &body) {
  llvm::MapVector<Operation *, SmallVector<memref::AllocOp>> tenants;
  std::map<SmallVector<void *>, Operation *> anchors;
  Operation *anchor = nullptr;
  for (Operation &op : body) {
    if (isa<memref::LoadOp, CheckOp>(op))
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
