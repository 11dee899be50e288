//===- RandomLanes.cpp - Random words, a vector at a time -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/RandomLanes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

/// Alternates runs of `run` lanes from two vectors.
static Value interleave(ImplicitLocOpBuilder &b, Value even, Value odd,
                        int64_t run) {
  int64_t count = cast<VectorType>(even.getType()).getNumElements();
  LaneOffsets picks;
  for (int64_t begin = 0; begin < count; begin += run)
    for (int64_t source : {begin, count + begin})
      llvm::append_range(picks, llvm::seq(source, source + run));
  return shuffle(b, picks, even, odd);
}

Value tazza::emitRandomLanes(ImplicitLocOpBuilder &b,
                             const PhiloxStream &stream, const Lanes &position,
                             int64_t numLanes) {
  LaneBuilder lanes(b, numLanes);
  if (position.offsets.empty() || !isContiguous(position.offsets) ||
      numLanes % kWordsPerBlock != 0)
    return emitPhiloxWord(b, stream, lanes.toVector(position));

  // A position inside a block takes words from a second vector of blocks. With
  // a loop and a buffer, the common case pays little and the code stays small.
  SizeBuilder math(b);
  int64_t numBlocks = numLanes / kWordsPerBlock;
  Value buffer = allocateInTask(b, 2 * numLanes, b.getI32Type());
  Size skipped = math.rem(position.scalar, kWordsPerBlock);
  Size first = math.div(position.scalar, kWordsPerBlock);
  Size numPasses = math.add(math.min(skipped, 1), 1);
  SmallVector<Value> bounds = math.materialize({0, numPasses, 1});
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2]);
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Size pass = loop.getInductionVar();
    LaneBuilder blockLanes(b, numBlocks);
    Value blocks = blockLanes.toVector(
        blockLanes.count(math.add(first, math.mul(pass, numBlocks))));
    std::array<Value, 4> words = emitPhiloxBlock(
        b, stream,
        arith::IndexCastOp::create(b, blockLanes.getVectorType(b.getI64Type()),
                                   blocks));
    Value front = interleave(b, words[0], words[1], 1);
    Value all = interleave(b, front, interleave(b, words[2], words[3], 1), 2);
    vector::StoreOp::create(b, all, buffer,
                            math.materialize(math.mul(pass, numLanes)));
  }
  return vector::LoadOp::create(b, lanes.getVectorType(b.getI32Type()), buffer,
                                math.materialize(skipped));
}
