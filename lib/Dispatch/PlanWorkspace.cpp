//===- PlanWorkspace.cpp - Places temporaries in one block ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"
#include "Dispatch/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tazza/Dialect/Ops.h"
#include "tazza/abi.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "Dispatch/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Sizes saturate here, where no allocation succeeds and no sum overflows.
static constexpr int64_t kMaxBytes = int64_t(1) << 61;

namespace {
/// A part of the workspace, which temporaries take in turn.
struct Slot {
  /// Its size is `staticBytes` times these.
  SmallVector<Value> dynamicSizes;
  int64_t staticBytes = 0;
  Operation *lastUser = nullptr;
  SmallVector<memref::AllocOp> tenants;
};
} // namespace

static Operation *findLastUser(memref::AllocOp alloc) {
  Operation *last = alloc;
  SmallVector<Value> aliases{alloc};
  while (!aliases.empty()) {
    for (Operation *user : aliases.pop_back_val().getUsers()) {
      if (isa<ViewLikeOpInterface>(user))
        aliases.push_back(user->getResult(0));
      user = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(user))
        last = user;
    }
  }
  return last;
}

static SmallVector<Slot> assignSlots(ArrayRef<memref::AllocOp> allocs) {
  SmallVector<Slot> slots;
  for (memref::AllocOp alloc : allocs) {
    SmallVector<Value> dynamicSizes(alloc.getDynamicSizes());
    int64_t staticBytes = alloc.getType().getElementTypeBitWidth() / 8;
    for (int64_t size : alloc.getType().getShape())
      if (ShapedType::isStatic(size))
        staticBytes = SizeBuilder().mul(staticBytes, size).getStatic();

    Slot *best = nullptr;
    auto getMisfit = [&](const Slot &slot) {
      return std::abs(slot.staticBytes - staticBytes);
    };
    for (Slot &slot : slots)
      if (slot.lastUser->isBeforeInBlock(alloc) &&
          slot.dynamicSizes == dynamicSizes &&
          (!best || getMisfit(slot) < getMisfit(*best)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back();
    best->dynamicSizes = dynamicSizes;
    best->staticBytes = std::max(best->staticBytes, staticBytes);
    best->lastUser = findLastUser(alloc);
    best->tenants.push_back(alloc);
  }
  return slots;
}

static bool isHoistable(Operation *op) {
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<memref::DimOp, memref::ExtractAlignedPointerAsIndexOp,
             NumThreadsOp, PhiloxOp, SechSquaredOp>(op) ||
         (isa<scf::IfOp>(op) && isMemoryEffectFree(op));
}

/// Plans a run of ops whose sizes can all be computed ahead of it.
static void planPhase(ArrayRef<Operation *> ops) {
  SmallVector<memref::AllocOp> allocs;
  for (Operation *op : ops)
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      allocs.push_back(alloc);
  if (allocs.empty())
    return;
  SmallVector<Slot> slots = assignSlots(allocs);

  Operation *first = *llvm::find_if_not(ops, isHoistable);
  for (Operation *op : ops)
    if (isHoistable(op))
      op->moveBefore(first);

  ImplicitLocOpBuilder b(allocs.front().getLoc(), first);
  SizeBuilder math(b);
  SmallVector<Value> offsets;
  Size total = 0;
  for (const Slot &slot : slots) {
    offsets.push_back(math.materialize(total));
    Size count = math.product(llvm::to_vector_of<Size>(slot.dynamicSizes));
    Size bytes = math.min(math.mul(count, slot.staticBytes), kMaxBytes);
    bytes = math.mul(math.ceilDiv(bytes, TAZZA_ALIGNMENT), TAZZA_ALIGNMENT);
    total = math.min(math.add(total, bytes), kMaxBytes);
  }

  Value workspace = allocateBuffer(b, total, b.getI8Type());
  IRRewriter rewriter(b);
  for (auto [slot, offset] : llvm::zip_equal(slots, offsets)) {
    for (memref::AllocOp alloc : slot.tenants) {
      rewriter.setInsertionPoint(alloc);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          alloc, alloc.getType(), workspace, offset, alloc.getDynamicSizes());
    }
  }
}

namespace {
struct PlanWorkspacePass final
    : tazza::impl::PlanWorkspacePassBase<PlanWorkspacePass> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    // Only a shape function has more than one phase: there, later sizes depend
    // on data, or are sound only once a check has passed.
    SmallVector<SmallVector<Operation *>> phases(1);
    for (Operation &op : getOperation().front()) {
      if (isa<memref::LoadOp, CheckOp>(op))
        phases.emplace_back();
      else
        phases.back().push_back(&op);
    }
    for (ArrayRef<Operation *> phase : phases)
      planPhase(phase);
  }
};
} // namespace
