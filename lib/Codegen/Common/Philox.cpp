//===- Philox.cpp - The Philox4x32-10 generator ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3"
// (2011). In a vector, each word sits in the low half of 64 bits, with anything
// above it: that is how vector units multiply, so no round needs a shuffle.

#include "Codegen/Common/Philox.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr int kRounds = 10;
static constexpr int64_t kMultipliers[] = {0xD2511F53, 0xCD9E8D57};
static constexpr int32_t kKeySteps[] = {int32_t(0x9E3779B9),
                                        int32_t(0xBB67AE85)};

namespace {
struct Product {
  Value low, high;
};
} // namespace

static Type withElement(Value like, Type element) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

template <typename OpTy>
static Value applyConstant(ImplicitLocOpBuilder &b, Value x, int64_t constant) {
  return b.createOrFold<OpTy>(
      x, createScalarOrSplatConstant(b, b.getLoc(), x.getType(), constant));
}

std::array<Value, 4> tazza::emitPhiloxBlock(ImplicitLocOpBuilder &b,
                                            const PhiloxStream &stream,
                                            Value block) {
  auto high = [&](Value x) { return applyConstant<arith::ShRUIOp>(b, x, 32); };
  Type wide = block.getType();
  auto toWord = [&](Value x) -> Value {
    if (isa<VectorType>(wide))
      return x;
    return b.createOrFold<arith::TruncIOp>(b.getI32Type(), x);
  };
  auto spread = [&](Value scalar) -> Value {
    if (!isa<VectorType>(wide))
      return scalar;
    return b.createOrFold<vector::BroadcastOp>(wide, scalar);
  };
  auto multiply = [&](Value word, int64_t multiplier) -> Product {
    if (isa<VectorType>(wide)) {
      Value product = applyConstant<arith::MulIOp>(
          b, applyConstant<arith::AndIOp>(b, word, UINT32_MAX), multiplier);
      return {product, high(product)};
    }
    auto product = arith::MulUIExtendedOp::create(
        b, word,
        arith::ConstantIntOp::create(b, int32_t(multiplier), /*width=*/32));
    return {product.getLow(), product.getHigh()};
  };
  auto mix = [&](Product product, Value word, Value key) -> Value {
    Value mixed = arith::XOrIOp::create(b, product.high, word);
    return arith::XOrIOp::create(b, mixed, spread(key));
  };

  block = applyConstant<arith::AndIOp>(b, block, UINT64_MAX >> 2);
  block = applyConstant<arith::OrIOp>(b, block, stream.draw << 62);
  std::array<Value, 4> words = {toWord(block), toWord(high(block)),
                                spread(toWord(stream.stream)),
                                spread(toWord(high(stream.stream)))};
  std::array<Value, 2> key = {toWord(stream.seed), toWord(high(stream.seed))};
  for (int round = 0; round < kRounds; ++round) {
    Product first = multiply(words[0], kMultipliers[0]);
    Product second = multiply(words[2], kMultipliers[1]);
    words = {mix(second, words[1], key[0]), second.low,
             mix(first, words[3], key[1]), first.low};
    for (auto [half, step] : llvm::zip_equal(key, kKeySteps))
      half = applyConstant<arith::AddIOp>(b, half, step);
  }
  if (isa<VectorType>(wide))
    for (Value &word : words)
      word =
          arith::TruncIOp::create(b, withElement(word, b.getI32Type()), word);
  return words;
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
