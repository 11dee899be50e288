//===- SplitShuffles.cpp - Shuffles a register at a time ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/Lanes.h"
#include "Codegen/CPU/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_SPLITSHUFFLESPASS
#include "Codegen/CPU/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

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
        sliceLanes(b, op->getOperand(source / registersPerOperand),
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
                 result ? result : sliceLanes(b, op.getV1(), 0, registerLanes));
}

Value ShuffleSplitter::split() {
  ArrayRef<int64_t> picks = op.getMask();
  SmallVector<Value> registers;
  for (size_t begin = 0; begin < picks.size(); begin += registerLanes)
    registers.push_back(
        gatherRegister(picks.drop_front(begin).take_front(registerLanes)));
  return sliceLanes(b, concatenate(b, registers), 0, picks.size());
}

/// Without VBMI, x86 moves bytes only within 128 bits, but words anywhere. So
/// each round brings four words to each part of a register, and picks bytes
/// from those.
static Value gatherBytes(ImplicitLocOpBuilder &b, ArrayRef<int64_t> picks,
                         Value words, int64_t registerBytes) {
  constexpr int64_t kPart = 16, kWord = 4;
  SmallVector<LaneOffsets, 4> wanted(registerBytes / kPart);
  for (auto [lane, pick] : llvm::enumerate(picks))
    if (pick != kNoLane &&
        !llvm::is_contained(wanted[lane / kPart], pick / kWord))
      wanted[lane / kPart].push_back(pick / kWord);
  int64_t mostWanted = 1;
  for (LaneOffsets &list : wanted) {
    llvm::sort(list);
    mostWanted = std::max(mostWanted, std::ssize(list));
  }

  auto type = VectorType::get(registerBytes, b.getI8Type());
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(type)), result;
  for (int64_t first = 0; first < mostWanted; first += kPart / kWord) {
    LaneOffsets wordPicks, bytePicks(registerBytes, registerBytes);
    for (const LaneOffsets &list : wanted)
      for (int64_t place : llvm::seq(first, first + kPart / kWord))
        wordPicks.push_back(place < std::ssize(list) ? list[place] : kNoLane);
    for (auto [lane, pick] : llvm::enumerate(picks)) {
      ArrayRef<int64_t> near =
          ArrayRef(wordPicks).slice(lane / kPart * kWord, kWord);
      if (const int64_t *word = llvm::find(near, pick / kWord);
          pick != kNoLane && word != near.end())
        bytePicks[lane] = (word - wordPicks.data()) * kWord + pick % kWord;
    }
    Value gathered =
        vector::BitCastOp::create(b, type, shuffle(b, wordPicks, words));
    Value picked = shuffle(b, bytePicks, gathered, zeros);
    result = result ? arith::OrIOp::create(b, result, picked) : picked;
  }
  return result;
}

static void shuffleByWords(vector::ShuffleOp op, int64_t registerBytes) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  // One undefined byte would spoil its whole word, so the last is repeated.
  LaneOffsets padded = getGridOffsets(getNumLanes(op.getV1()), 1, 1, 0);
  padded.resize(llvm::alignTo(padded.size(), 4), padded.back());
  Value words = vector::BitCastOp::create(
      b, VectorType::get(std::ssize(padded) / 4, b.getI32Type()),
      shuffle(b, padded, op.getV1()));
  ArrayRef<int64_t> picks = op.getMask();
  SmallVector<Value> registers;
  for (size_t begin = 0; begin < picks.size(); begin += registerBytes)
    registers.push_back(
        gatherBytes(b, picks.drop_front(begin).take_front(registerBytes), words,
                    registerBytes));
  op.replaceAllUsesWith(
      sliceLanes(b, concatenate(b, registers), 0, picks.size()));
  op.erase();
}

/// Whether a shuffle scatters the bytes of one operand far and wide.
static bool isByteGather(vector::ShuffleOp op) {
  ArrayRef<int64_t> picks = op.getMask();
  int64_t numBreaks = 0;
  for (auto [pick, next] : llvm::zip(picks, picks.drop_front()))
    numBreaks += next != kNoLane && next != pick + 1;
  return op.getType().getElementType().isInteger(8) &&
         op.getV1() == op.getV2() && getNumLanes(op.getV1()) > 16 &&
         *llvm::max_element(picks) < getNumLanes(op.getV1()) && numBreaks > 4;
}

/// Given constants and then moved lanes, as a scan has, LLVM inserts the upper
/// half into an undefined AVX register, and so waits for whatever wrote that
/// last. Given two halves, it inserts into the constants.
static void joinHalvesIfShifting(vector::ShuffleOp op) {
  ArrayRef<int64_t> picks = op.getMask();
  ArrayRef<int64_t> lower = picks.take_front(picks.size() / 2);
  int64_t numConstants = getNumLanes(op.getV1());
  LaneOffsets upper;
  for (int64_t pick : picks.drop_front(lower.size()))
    upper.push_back(pick - numConstants);
  if (!matchPattern(op.getV1(), m_Constant()) ||
      *llvm::max_element(lower) >= numConstants ||
      *llvm::min_element(upper) < 0)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.replaceAllUsesWith(concatenate(
      b, {shuffle(b, lower, op.getV1()), shuffle(b, upper, op.getV2())}));
  op.erase();
}

namespace {
struct SplitShufflesPass final
    : tazza::impl::SplitShufflesPassBase<SplitShufflesPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](vector::ShuffleOp op) {
      if (vectorBits > 128 && op.getType().getRank() == 1 && isByteGather(op))
        shuffleByWords(
            op, std::min<int64_t>(
                    vectorBits / 8,
                    std::max<int64_t>(llvm::PowerOf2Ceil(op.getMask().size()),
                                      16)));
    });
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
    constexpr int64_t kAVXBits = 256;
    getOperation().walk([&](vector::ShuffleOp op) {
      VectorType type = op.getType();
      if (vectorBits == kAVXBits && type.getRank() == 1 &&
          type.getElementType().isIntOrFloat() &&
          type.getNumElements() * type.getElementTypeBitWidth() == kAVXBits)
        joinHalvesIfShifting(op);
    });
  }
};
} // namespace
