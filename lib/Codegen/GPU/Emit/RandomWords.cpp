//===- RandomWords.cpp - Random words for a thread's lanes ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/RandomWords.h"

namespace mlir::tazza::simt {

static SmallVector<Value> emitConsecutive(Launch &launch,
                                          const PhiloxStream &stream,
                                          Size first, int64_t count) {
  ImplicitLocOpBuilder &b = launch.b;
  SizeBuilder &math = launch.math;
  SmallVector<Value> words;
  auto appendBlock = [&] {
    Size block = math.add(math.div(first, kWordsPerBlock),
                          words.size() / kWordsPerBlock);
    llvm::append_range(
        words, emitPhiloxBlock(b, stream,
                               b.createOrFold<arith::IndexCastOp>(
                                   b.getI64Type(), math.materialize(block))));
  };
  while (std::ssize(words) < count)
    appendBlock();

  // A position inside a block takes one block more, and shifts the words.
  Size skipped = math.rem(first, kWordsPerBlock);
  auto shift = [&] {
    appendBlock();
    for (int64_t distance : {2, 1}) {
      Value isSet = math.materializeCondition(
          math.equal(math.rem(math.div(skipped, distance), 2), 1));
      for (size_t i = 0; i + distance < words.size(); ++i)
        words[i] =
            arith::SelectOp::create(b, isSet, words[i + distance], words[i]);
    }
    words.resize(count);
    return words;
  };
  return launch.choose(math.equal(skipped, 0), [&] { return words; }, shift);
}

SmallVector<Value> emitRandomWords(Launch &launch,
                                   ArrayRef<PhiloxStream> streams,
                                   ArrayRef<Index> positions) {
  bool areConsecutive = llvm::all_of(llvm::enumerate(positions), [&](auto at) {
    return streams[at.index()] == streams.front() &&
           at.value() == positions.front() + at.index();
  });
  if (areConsecutive && positions.size() % kWordsPerBlock == 0)
    return emitConsecutive(launch, streams.front(),
                           launch.evaluate(positions.front()),
                           positions.size());
  SmallVector<Value> words;
  for (auto [stream, position] : llvm::zip_equal(streams, positions))
    words.push_back(emitPhiloxWord(
        launch.b, stream, launch.math.materialize(launch.evaluate(position))));
  return words;
}

} // namespace mlir::tazza::simt
