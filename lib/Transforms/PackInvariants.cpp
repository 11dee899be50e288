//===- PackInvariants.cpp - Packs a loop's weights ahead of it ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Support/Constants.h"
#include "Transforms/FactorPacking.h"
#include "Transforms/Passes.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_PACKINVARIANTSPASS
#include "Transforms/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

/// Fewer steps do not repay a copy in memory.
static constexpr int64_t kMinPackedSteps = 8;
/// Tiles read a smaller factor as well where it lies.
static constexpr uint64_t kMinPackedBytes = 32 << 10;

static bool mayRunOften(Operation *loop) {
  auto counted = dyn_cast<ForiLoopOp>(loop);
  if (!counted)
    return isa<WhileLoopOp>(loop);
  return Size(counted.getLength()).getConstant().value_or(kMinPackedSteps) >=
         kMinPackedSteps;
}

/// Whether a factor has each of its elements once, and is not yet in panels.
static bool isStoredPlainly(Value factor) {
  Operation *op = factor.getDefiningOp();
  while (isa_and_present<CastOp, FlipOp, PadOp, ReshapeOp, SliceOp, TransposeOp,
                         tensor::CastOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return !isa_and_present<BroadcastOp, JoinPanelsOp, WindowsOp>(op);
}

static void packInvariantFactor(ContractOp product) {
  Operation *loop = product->getParentOp();
  if (!mayRunOften(loop))
    return;
  for (unsigned operand : {1, 0}) {
    Value factor = product->getOperand(operand);
    auto type = cast<ShapedType>(factor.getType());
    if (factor.getParentRegion() == product->getParentRegion() ||
        !type.hasStaticShape() || getStoredSize(type) < kMinPackedBytes ||
        !isStoredPlainly(factor))
      continue;
    if (auto packing = FactorPacking::choose(product, operand))
      return packing->apply(loop);
  }
}

namespace {
struct PackInvariantsPass final
    : tazza::impl::PackInvariantsPassBase<PackInvariantsPass> {
  void runOnOperation() override { getOperation().walk(packInvariantFactor); }
};
} // namespace
