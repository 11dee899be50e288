//===- SelectAttentionSchedule.cpp - Chooses attention's tiles ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Passes.h"
#include "Codegen/CPU/Tiles/TileShapes.h"
#include "Dispatch/Buffers.h"
#include "Dispatch/Nests.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SELECTATTENTIONSCHEDULEPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
class AttentionScheduler {
public:
  AttentionScheduler(AttentionKernelOp kernel, const TileTarget &target);

  AttentionScheduleAttr run();

private:
  AttentionScheduleAttr scheduleByQuery();
  int64_t chooseVectors();
  int64_t choosePanels(int64_t panelWidth);
  int64_t chooseKeys(int64_t rows, int64_t panelWidth);

  /// Dynamic widths are taken to be the usual one.
  static constexpr int64_t kUsualWidth = 64;
  /// The vectors of sums that keep the multipliers busy, with some to spare.
  static constexpr int64_t kEnoughSums = 12;

  AttentionKernelOp kernel;
  int64_t elementBytes, lanes, numRegisters;
  bool hasFMA;
  Size numPlanes, numQueries, numKeys, keyWidth, valueWidth;
};
} // namespace

AttentionScheduler::AttentionScheduler(AttentionKernelOp kernel,
                                       const TileTarget &target)
    : kernel(kernel), elementBytes(getElementBytes(kernel.getInputs()[0])),
      lanes(target.countLanes(elementBytes)), numRegisters(target.numRegisters),
      hasFMA(target.hasFMA) {
  Shape queries = getBufferShape(kernel.getInputs()[AttentionKernelOp::Q]);
  Shape values = getBufferShape(kernel.getInputs()[AttentionKernelOp::V]);
  keyWidth = queries.pop_back_val();
  numQueries = queries.pop_back_val();
  numPlanes = SizeBuilder().product(queries);
  valueWidth = values.pop_back_val();
  numKeys = values.pop_back_val();
}

AttentionScheduleAttr AttentionScheduler::scheduleByQuery() {
  constexpr int64_t kKeysPerSum = 128;
  int64_t width =
      std::max<int64_t>(valueWidth.getConstant().value_or(kUsualWidth), 1);
  int64_t count = llvm::divideCeilSigned(width, lanes);
  int64_t numChunks = llvm::divideCeilSigned(count, kEnoughSums);
  return AttentionScheduleAttr::get(kernel.getContext(), lanes, /*rows=*/1,
                                    llvm::divideCeilSigned(count, numChunks),
                                    /*panels=*/1, kKeysPerSum,
                                    /*by_query=*/true, hasFMA);
}

/// A wider tile loads less for each product, but may have more idle lanes.
int64_t AttentionScheduler::chooseVectors() {
  std::optional<int64_t> count = numQueries.getConstant();
  if (!count)
    return 2;
  auto estimate = [&](int64_t vectors) {
    int64_t width = vectors * lanes;
    auto computed = static_cast<double>(llvm::alignTo(*count, width) +
                                        (kernel.getCausal() ? width : 0));
    // With one vector, each product waits for a load.
    return computed * (vectors == 1 ? 1.5 : vectors == 2 ? 1.05 : 1);
  };
  int64_t best = 1;
  for (int64_t vectors = 2; 8 * vectors <= numRegisters; vectors *= 2)
    if (vectors <= 4 && estimate(vectors) <= estimate(best))
      best = vectors;
  return best;
}

/// The panels of a block find its keys in the cache, but leave fewer tasks.
int64_t AttentionScheduler::choosePanels(int64_t panelWidth) {
  constexpr int64_t kBlockQueries = 128, kEnoughBlocks = 32;
  int64_t most = std::max<int64_t>(kBlockQueries / panelWidth, 1);
  if (!numQueries.getConstant())
    return most;
  SizeBuilder constants;
  Size count = constants.ceilDiv(numQueries, panelWidth);
  Size all =
      constants.mul(count, numPlanes.getConstant().value_or(kEnoughBlocks));
  most = std::clamp<int64_t>(all.getStatic() / kEnoughBlocks, 1, most);
  Size numBlocks = constants.max(constants.ceilDiv(count, most), 1);
  return std::max<int64_t>(constants.ceilDiv(count, numBlocks).getStatic(), 1);
}

/// Each tile runs through all of a block's values and weights, so those should
/// stay in the first level of the cache.
int64_t AttentionScheduler::chooseKeys(int64_t rows, int64_t panelWidth) {
  constexpr int64_t kCachedBytes = 30 << 10, kLeastKeys = 48, kMostKeys = 192;
  int64_t width = valueWidth.getConstant().value_or(kUsualWidth);
  int64_t keys = std::clamp(kCachedBytes / elementBytes / (width + panelWidth),
                            kLeastKeys, kMostKeys);
  int64_t all = numKeys.getStatic(), most = keys + keys / 2;
  if (all > 0 && all <= most)
    return all;
  // Blocks of one length take less code.
  if (all > 0 && !kernel.getCausal())
    for (int64_t length = most; length > keys / 2; --length)
      if (all % length == 0)
        return length;
  return keys / rows * rows;
}

AttentionScheduleAttr AttentionScheduler::run() {
  // The gradient must find the very scores that its statistics come from.
  if (kernel.getOutputs().size() == 1 &&
      numQueries.getConstant().value_or(lanes) <= lanes / 2)
    return scheduleByQuery();
  int64_t vectors = chooseVectors();
  // Rows that are a dynamic stride apart each take an integer register.
  int64_t mostRows = keyWidth.getConstant() ? kEnoughSums : 8;
  int64_t rows = std::min((numRegisters - vectors - 2) / vectors, mostRows);
  return AttentionScheduleAttr::get(kernel.getContext(), lanes, rows, vectors,
                                    choosePanels(vectors * lanes),
                                    chooseKeys(rows, vectors * lanes),
                                    /*by_query=*/false, hasFMA);
}

namespace {
struct SelectAttentionSchedulePass final
    : tazza::impl::SelectAttentionSchedulePassBase<
          SelectAttentionSchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    if (vectorBits < 128 || vectorBits > 1024 ||
        !llvm::isPowerOf2_32(vectorBits) || numRegisters < 8) {
      getOperation().emitError("needs at least 8 registers, whose vector-bits "
                               "are a power of two from 128 to 1024");
      return signalPassFailure();
    }
    TileTarget target{vectorBits, numRegisters, hasFMA};
    if (failed(transformKernels(getOperation(), [&](KernelOp kernel) {
          for (auto nest : kernel.getOps<AttentionKernelOp>())
            nest->setAttr(kScheduleAttr,
                          AttentionScheduler(nest, target).run());
          return success();
        })))
      signalPassFailure();
  }
};
} // namespace
