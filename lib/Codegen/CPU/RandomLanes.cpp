//===- RandomLanes.cpp - Random words, a vector at a time -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The generator hides its latency only on several times as many lanes as the
// rest of a kernel needs. So it fills a batch of words on the task's stack, and
// vectors load from there for as long as their positions stay inside it.

#include "Codegen/CPU/RandomLanes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

/// The generator's state for more words would not fit in registers.
static constexpr int64_t kMaxBatch = 128;
static constexpr int64_t kMinBatch = 2 * kWordsPerBlock;

/// Reserves the number of the batch that a task holds, which starts as none.
static Value allocateBatchNumber(ImplicitLocOpBuilder &b) {
  Value slot = allocateInTask(b, 1, b.getIndexType());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfterValue(slot);
  Value none = arith::ConstantIndexOp::create(b, -1);
  memref::StoreOp::create(b, none, slot, SizeBuilder(b).materialize(0));
  return slot;
}

/// The `count` words from position `first` on. Batches start at multiples of
/// their size, which is no less than `count`.
static Value emitConsecutive(ImplicitLocOpBuilder &b,
                             const PhiloxStream &stream, Value first,
                             int64_t count, int64_t batchSize, bool isHot) {
  // Ahead of the batch lies the end of the one before, for words that span two.
  constexpr int64_t kWordsPerLine = 16;
  auto kept = static_cast<int64_t>(llvm::alignTo(count, kWordsPerLine));
  Value buffer = allocateInTask(b, kept + batchSize, b.getI32Type());
  Value held = allocateBatchNumber(b);

  SizeBuilder math(b);
  auto load = [&](Size begin, int64_t length) -> Value {
    return vector::LoadOp::create(b, VectorType::get(length, b.getI32Type()),
                                  buffer, math.materialize(begin));
  };
  Value zero = math.materialize(0), one = math.materialize(1);
  Size firstBatch = math.div(first, batchSize);
  Size last = math.add(math.rem(first, batchSize), count - 1);
  Size lastBatch = math.add(firstBatch, math.div(last, batchSize));
  Value heldBatch = memref::LoadOp::create(b, held, zero);
  Value begin = math.materialize(math.select(
      math.equal(heldBatch, firstBatch), math.add(firstBatch, 1), firstBatch));
  Value end = math.materialize(math.add(lastBatch, 1));

  auto loop = scf::ForOp::create(b, begin, end, one);
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Value batch = loop.getInductionVar();
    memref::StoreOp::create(b, batch, held, zero);
    vector::StoreOp::create(b, load(batchSize, kept), buffer, zero);
    int64_t numBlocks = batchSize / kWordsPerBlock;
    Value block = arith::IndexCastOp::create(
        b, b.getI64Type(), math.materialize(math.mul(batch, numBlocks)));
    Value words = emitPhiloxBatch(b, stream, block, numBlocks, isHot);
    vector::StoreOp::create(b, words, buffer, math.materialize(kept));
  }
  return load(math.add(math.rem(last, batchSize), kept - count + 1), count);
}

Value tazza::emitRandomLanes(ImplicitLocOpBuilder &b,
                             const PhiloxStream &stream, const Lanes &position,
                             int64_t numLanes, bool isHot) {
  int64_t batchSize = llvm::PowerOf2Ceil(std::max(
      numLanes, std::clamp(numLanes * kWordsPerBlock, kMinBatch, kMaxBatch)));
  if (!position.offsets.empty()) {
    int64_t least = *llvm::min_element(position.offsets);
    int64_t count = *llvm::max_element(position.offsets) - least + 1;
    if (count <= batchSize) {
      // Not SizeBuilder's sum, whose constants saturate: positions wrap.
      Value first = b.createOrFold<arith::AddIOp>(
          position.scalar, arith::ConstantIndexOp::create(b, least));
      SmallVector<int64_t> picks = llvm::map_to_vector(
          position.offsets, [&](int64_t offset) { return offset - least; });
      return shuffle(
          b, picks, emitConsecutive(b, stream, first, count, batchSize, isHot));
    }
  }
  return emitPhiloxWord(b, stream, LaneBuilder(b, numLanes).toVector(position));
}
