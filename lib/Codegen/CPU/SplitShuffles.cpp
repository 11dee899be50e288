//===- SplitShuffles.cpp - Shuffles a register at a time ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Lanes.h"
#include "Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SPLITSHUFFLESPASS
#include "Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

static int64_t getNumLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

/// Takes `count` lanes from `begin` on, with poison for those past the end.
static Value takeLanes(ImplicitLocOpBuilder &b, Value vector, int64_t begin,
                       int64_t count) {
  LaneOffsets picks;
  for (int64_t lane = begin; lane < begin + count; ++lane)
    picks.push_back(lane < getNumLanes(vector) ? lane : kNoLane);
  return shuffle(b, picks, vector);
}

static Value concatenate(ImplicitLocOpBuilder &b, ArrayRef<Value> parts) {
  if (parts.size() == 1)
    return parts.front();
  size_t half = llvm::PowerOf2Ceil(parts.size()) / 2;
  Value front = concatenate(b, parts.take_front(half));
  int64_t count = getNumLanes(front);
  Value back = takeLanes(b, concatenate(b, parts.drop_front(half)), 0, count);
  return shuffle(b, getGridOffsets(2 * count, 1, 1, 0), front, back);
}

namespace {
/// Sees a shuffle's operands as one row of registers.
class ShuffleSplitter {
public:
  ShuffleSplitter(vector::ShuffleOp op, int64_t registerLanes)
      : op(op), b(op.getLoc(), op), registerLanes(registerLanes),
        operandLanes(getNumLanes(op.getV1())),
        registersPerOperand(llvm::divideCeil(operandLanes, registerLanes)) {}

  /// Whether LLVM would fall back to moving single lanes.
  bool isNeeded() {
    return getSources(op.getMask()).size() > 2 && !isContiguous(op.getMask());
  }

  Value split();

private:
  int64_t getRegister(int64_t pick) const {
    return pick / operandLanes * registersPerOperand +
           pick % operandLanes / registerLanes;
  }
  llvm::SmallSetVector<int64_t, 4> getSources(ArrayRef<int64_t> picks) const;
  Value gatherRegister(ArrayRef<int64_t> picks);

  vector::ShuffleOp op;
  ImplicitLocOpBuilder b;
  int64_t registerLanes, operandLanes, registersPerOperand;
};
} // namespace

llvm::SmallSetVector<int64_t, 4>
ShuffleSplitter::getSources(ArrayRef<int64_t> picks) const {
  llvm::SmallSetVector<int64_t, 4> sources;
  for (int64_t pick : picks)
    if (pick != kNoLane)
      sources.insert(getRegister(pick));
  return sources;
}

/// Builds one register of the result, taking in one source register at a time.
Value ShuffleSplitter::gatherRegister(ArrayRef<int64_t> picks) {
  Value result;
  // Where in `result` each lane's element is by now.
  LaneOffsets found(registerLanes, kNoLane);
  for (int64_t source : getSources(picks)) {
    Value next =
        takeLanes(b, op->getOperand(source / registersPerOperand),
                  source % registersPerOperand * registerLanes, registerLanes);
    for (auto [pick, place] : llvm::zip(picks, found))
      if (pick != kNoLane && getRegister(pick) == source)
        place =
            pick % operandLanes % registerLanes + (result ? registerLanes : 0);
    if (!result) {
      result = next;
      continue;
    }
    result = shuffle(b, found, result, next);
    for (auto [lane, place] : llvm::enumerate(found))
      if (place != kNoLane)
        place = lane;
  }
  return shuffle(b, found,
                 result ? result : takeLanes(b, op.getV1(), 0, registerLanes));
}

Value ShuffleSplitter::split() {
  ArrayRef<int64_t> picks = op.getMask();
  SmallVector<Value> registers;
  for (size_t begin = 0; begin < picks.size(); begin += registerLanes)
    registers.push_back(
        gatherRegister(picks.drop_front(begin).take_front(registerLanes)));
  return takeLanes(b, concatenate(b, registers), 0, picks.size());
}

namespace {
struct SplitShufflesPass final
    : tazza::impl::SplitShufflesPassBase<SplitShufflesPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](vector::ShuffleOp op) {
      VectorType type = op.getV1VectorType();
      if (type.getRank() != 1 || type != op.getV2VectorType() ||
          !type.getElementType().isIntOrFloat() ||
          type.getElementTypeBitWidth() < 8)
        return;
      ShuffleSplitter splitter(
          op, std::max(vectorBits / type.getElementTypeBitWidth(), 1U));
      if (!splitter.isNeeded())
        return;
      op.replaceAllUsesWith(splitter.split());
      op.erase();
    });
  }
};
} // namespace
