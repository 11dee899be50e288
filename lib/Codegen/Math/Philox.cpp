//===- Philox.cpp - The Philox4x32-10 generator ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
// (2011). In a vector, each word sits in the low half of 64 bits, with anything
// above it: that is how vector units multiply, so no round needs a shuffle.

#include "Codegen/Math/Philox.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int kRounds = 10;
static constexpr int64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
static constexpr int32_t kKeySteps[] = {int32_t(0x9E3779B9),
                                        int32_t(0xBB67AE85)};

static Type withElement(Value like, Type element) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

template <typename OpTy>
static Value applyConstant(ImplicitLocOpBuilder &b, Value x, int64_t constant) {
  return b.createOrFold<OpTy>(
      x, createScalarOrSplatConstant(b, b.getLoc(), x.getType(), constant));
}

namespace {
/// The words and the key between rounds. In a vector of blocks, a word stays a
/// scalar for as long as it is the same in all of them.
class Generator {
public:
  /// `lanes` is the type of a vector of blocks, or null for a single one.
  Generator(ImplicitLocOpBuilder &b, const PhiloxStream &stream, Value block,
            VectorType lanes);

  /// Gives each lane a block of its own. No sum may carry out of a word.
  void addToCounter(Value steps) {
    words[0] = arith::AddIOp::create(b, spread(words[0]), steps);
  }
  void runRounds(int count);
  void loopOverRounds(int count);

  /// The words of each block, as i32.
  std::array<Value, 4> getWords();
  /// Runs one more round on vectors. Each result holds two of a block's words
  /// as neighbouring lanes of i32, the later word first.
  std::array<Value, 2> finishInPairs();

private:
  struct Product {
    Value low, high;
  };

  Value getHighHalf(Value x) { return applyConstant<arith::ShRUIOp>(b, x, 32); }
  Value toWord(Value x) {
    return lanes ? x : b.createOrFold<arith::TruncIOp>(b.getI32Type(), x);
  }
  Value spread(Value word) {
    if (isa<VectorType>(word.getType()))
      return word;
    return b.createOrFold<vector::BroadcastOp>(lanes, word);
  }
  Value mix(Value lhs, Value rhs);
  Product multiply(Value word, int64_t multiplier);

  ImplicitLocOpBuilder &b;
  VectorType lanes;
  std::array<Value, 4> words;
  std::array<Value, 2> key;
};
} // namespace

Generator::Generator(ImplicitLocOpBuilder &b, const PhiloxStream &stream,
                     Value block, VectorType lanes)
    : b(b), lanes(lanes) {
  block = applyConstant<arith::AndIOp>(b, block, UINT64_MAX >> 2);
  block = applyConstant<arith::OrIOp>(b, block, stream.draw << 62);
  words = {toWord(block), toWord(getHighHalf(block)), toWord(stream.stream),
           toWord(getHighHalf(stream.stream))};
  key = {toWord(stream.seed), toWord(getHighHalf(stream.seed))};
}

Value Generator::mix(Value lhs, Value rhs) {
  if (lhs.getType() != rhs.getType()) {
    lhs = spread(lhs);
    rhs = spread(rhs);
  }
  return b.createOrFold<arith::XOrIOp>(lhs, rhs);
}

Generator::Product Generator::multiply(Value word, int64_t multiplier) {
  if (lanes) {
    Value product = applyConstant<arith::MulIOp>(
        b, applyConstant<arith::AndIOp>(b, word, UINT32_MAX), multiplier);
    return {product, getHighHalf(product)};
  }
  auto product = arith::MulUIExtendedOp::create(
      b, word,
      arith::ConstantIntOp::create(b, int32_t(multiplier), /*width=*/32));
  return {product.getLow(), product.getHigh()};
}

void Generator::runRounds(int count) {
  for (int round = 0; round < count; ++round) {
    Product first = multiply(words[0], kMultipliers[0]);
    Product second = multiply(words[2], kMultipliers[1]);
    // The key goes in first, while the products are still on their way.
    words = {mix(mix(words[1], key[0]), second.high), second.low,
             mix(mix(words[3], key[1]), first.high), first.low};
    for (auto [half, step] : llvm::zip_equal(key, kKeySteps))
      half = applyConstant<arith::AddIOp>(b, half, step);
  }
}

void Generator::loopOverRounds(int count) {
  auto read = [&] {
    SmallVector<Value, 6> values =
        llvm::map_to_vector<6>(words, [&](Value word) { return spread(word); });
    llvm::append_range(values, key);
    return values;
  };
  auto assign = [&](ValueRange values) {
    llvm::copy(values.take_front(words.size()), words.begin());
    llvm::copy(values.take_back(key.size()), key.begin());
  };
  Value first = arith::ConstantIndexOp::create(b, 0);
  Value end = arith::ConstantIndexOp::create(b, count);
  Value step = arith::ConstantIndexOp::create(b, 1);
  auto loop = scf::ForOp::create(b, first, end, step, read());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  assign(loop.getRegionIterArgs());
  runRounds(1);
  scf::YieldOp::create(b, read());
  assign(loop.getResults());
}

std::array<Value, 4> Generator::getWords() {
  std::array<Value, 4> result = words;
  if (lanes)
    for (Value &word : result)
      word = arith::TruncIOp::create(b, lanes.clone(b.getI32Type()), word);
  return result;
}

std::array<Value, 2> Generator::finishInPairs() {
  int64_t count = 2 * lanes.getNumElements();
  auto halves = VectorType::get(count, b.getI32Type());
  auto split = [&](Value x) -> Value {
    return vector::BitCastOp::create(b, halves, spread(x));
  };
  // LLVM would merge a shift into the product that it shifts, at a higher cost.
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(halves));
  SmallVector<int64_t> lowToHigh;
  for (int64_t half = 0; half < count; half += 2)
    llvm::append_values(lowToHigh, count + half, half);

  auto pair = [&](Product product, Value word, Value half) {
    Value raised = vector::ShuffleOp::create(b, split(word), zeros, lowToHigh);
    raised = mix(raised, split(applyConstant<arith::ShLIOp>(b, half, 32)));
    return mix(raised, split(product.low));
  };
  return {pair(multiply(words[2], kMultipliers[1]), words[1], key[0]),
          pair(multiply(words[0], kMultipliers[0]), words[3], key[1])};
}

std::array<Value, 4> tazza::emitPhiloxBlock(ImplicitLocOpBuilder &b,
                                            const PhiloxStream &stream,
                                            Value block) {
  Generator generator(b, stream, block, dyn_cast<VectorType>(block.getType()));
  generator.runRounds(kRounds);
  return generator.getWords();
}

Value tazza::emitPhiloxBatch(ImplicitLocOpBuilder &b,
                             const PhiloxStream &stream, Value first,
                             int64_t numBlocks, bool unroll) {
  // With the two halves of the batch in alternate lanes, no word has to leave
  // its 128 bits at the end.
  SmallVector<int64_t> steps, picks;
  for (int64_t lane = 0; lane < numBlocks; ++lane)
    steps.push_back(lane / 2 + lane % 2 * numBlocks / 2);
  for (int64_t half : {0, 1})
    for (int64_t lane = half; lane < numBlocks; lane += 2)
      for (int64_t pair : {lane, numBlocks + lane})
        llvm::append_values(picks, 2 * pair + 1, 2 * pair);

  Generator generator(b, stream, first,
                      VectorType::get(numBlocks, b.getI64Type()));
  generator.addToCounter(
      arith::ConstantOp::create(b, cast<TypedAttr>(b.getI64VectorAttr(steps))));
  if (unroll)
    generator.runRounds(kRounds - 1);
  else
    generator.loopOverRounds(kRounds - 1);
  auto [front, back] = generator.finishInPairs();
  return vector::ShuffleOp::create(b, front, back, picks);
}

Value tazza::emitPhiloxWord(ImplicitLocOpBuilder &b, const PhiloxStream &stream,
                            Value position) {
  position = b.createOrFold<arith::IndexCastOp>(
      withElement(position, b.getI64Type()), position);
  std::array<Value, 4> words =
      emitPhiloxBlock(b, stream, applyConstant<arith::ShRUIOp>(b, position, 2));
  auto pick = [&](int64_t bit, Value ifClear, Value ifSet) -> Value {
    Value isSet = arith::TruncIOp::create(
        b, withElement(position, b.getI1Type()),
        applyConstant<arith::ShRUIOp>(b, position, bit));
    return arith::SelectOp::create(b, isSet, ifSet, ifClear);
  };
  Value front = pick(0, words[0], words[1]);
  return pick(1, front, pick(0, words[2], words[3]));
}
