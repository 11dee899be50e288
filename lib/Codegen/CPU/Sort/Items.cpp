//===- Items.cpp - What a sort moves about --------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Sort/Items.h"

#include "Codegen/Common/SortKeys.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

static unsigned getSortKeyBits(SortKernelOp kernel) {
  return getDType(kernel.getInput()).getIntOrFloatBitWidth();
}

unsigned tazza::getSortWordBits(SortKernelOp kernel) {
  return kernel.getIndexed() ? 64 : getSortKeyBits(kernel);
}

ItemBuilder::ItemBuilder(TaskBuilder &tasks, SortKernelOp kernel,
                         int64_t numLanes)
    : tasks(tasks), b(tasks.b), math(tasks.math), lanes(b, numLanes),
      numLanes(numLanes), isIndexed(kernel.getIndexed()),
      keyType(b.getIntegerType(getSortKeyBits(kernel))),
      wordType(b.getIntegerType(getSortWordBits(kernel))),
      numWords(isIndexed && !isPacked() ? 2 : 1),
      numberType(b.getIntegerType(numWords * wordType.getWidth())) {}

void ItemBuilder::allocate(Size numItems) {
  while (std::ssize(buffers) < numWords)
    buffers.push_back(allocateBuffer(b, numItems, wordType));
}

/// Puts `high` above `low`, which has the result's type.
static Value joinHalves(ImplicitLocOpBuilder &b, Value high, Value low) {
  unsigned width = getDType(low).getIntOrFloatBitWidth();
  Value wide = arith::ExtUIOp::create(b, low.getType(), high);
  Value shift = createIntegerLike(b, low, APInt(width, width / 2));
  return arith::OrIOp::create(b, arith::ShLIOp::create(b, wide, shift), low);
}

static Value getHighHalf(ImplicitLocOpBuilder &b, Value whole, Type type) {
  unsigned width = getDType(whole).getIntOrFloatBitWidth();
  Value shift = createIntegerLike(b, whole, APInt(width, width / 2));
  return arith::TruncIOp::create(b, type,
                                 arith::ShRUIOp::create(b, whole, shift));
}

Item ItemBuilder::pack(Value keys, Value indices) {
  if (!isIndexed)
    return {keys};
  Type type = isa<VectorType>(keys.getType())
                  ? Type(lanes.getVectorType(wordType))
                  : Type(wordType);
  indices = arith::IndexCastOp::create(b, type, indices);
  if (isPacked())
    return {joinHalves(b, keys, indices)};
  return {keys, indices};
}

Value ItemBuilder::getKeys(const Item &items) {
  return isPacked() ? getHighHalf(b, items[0], lanes.getVectorType(keyType))
                    : items[0];
}

Value ItemBuilder::getIndices(const Item &items) {
  if (!isPacked())
    return items[1];
  return arith::AndIOp::create(
      b, items[0], createIntegerLike(b, items[0], APInt(64, UINT32_MAX)));
}

Item ItemBuilder::load(Size offset) {
  Value index = math.materialize(offset);
  return llvm::map_to_vector<2>(buffers, [&](Value buffer) -> Value {
    return vector::LoadOp::create(b, lanes.getVectorType(wordType), buffer,
                                  index);
  });
}

void ItemBuilder::store(const Item &items, Size offset) {
  Value index = math.materialize(offset);
  for (auto [word, buffer] : llvm::zip_equal(items, buffers)) {
    if (isa<VectorType>(word.getType()))
      vector::StoreOp::create(b, word, buffer, index);
    else
      memref::StoreOp::create(b, word, buffer, index);
  }
}

Value ItemBuilder::loadNumber(Size offset) {
  Value index = math.materialize(offset);
  Value high = memref::LoadOp::create(b, buffers[0], index);
  if (numWords == 1)
    return high;
  Value low = memref::LoadOp::create(b, buffers[1], index);
  return joinHalves(b, high, arith::ExtUIOp::create(b, numberType, low));
}

Item ItemBuilder::splatNumber(Value number) {
  if (numWords == 1)
    return {lanes.splat(number)};
  // Low words compare as signed, and no index is past the greatest of those.
  Value low = arith::TruncIOp::create(b, wordType, number);
  low = arith::MinUIOp::create(
      b, low, createIntegerLike(b, low, APInt::getSignedMaxValue(64)));
  return {lanes.splat(getHighHalf(b, number, wordType)), lanes.splat(low)};
}

Item ItemBuilder::select(Value condition, const Item &onTrue,
                         const Item &onFalse) {
  Item chosen;
  for (auto [first, second] : llvm::zip_equal(onTrue, onFalse))
    chosen.push_back(arith::SelectOp::create(b, condition, first, second));
  return chosen;
}

Value ItemBuilder::isGreater(const Item &lhs, const Item &rhs) {
  using Is = arith::CmpIPredicate;
  if (numWords == 1)
    return arith::CmpIOp::create(b, Is::sgt, lhs[0], rhs[0]);
  Value exceeds = arith::CmpIOp::create(b, Is::sgt, lhs[0], rhs[0]);
  Value ties = arith::CmpIOp::create(b, Is::eq, lhs[0], rhs[0]);
  Value isLater = arith::CmpIOp::create(b, Is::sgt, lhs[1], rhs[1]);
  return arith::OrIOp::create(b, exceeds,
                              arith::AndIOp::create(b, ties, isLater));
}

void ItemBuilder::exchange(Item &low, Item &high) {
  Value swaps = isGreater(low, high);
  Item lesser = select(swaps, high, low);
  high = select(swaps, low, high);
  low = lesser;
}

Item ItemBuilder::shuffle(ArrayRef<int64_t> picks, const Item &first,
                          const Item &second) {
  Item picked;
  for (auto [lhs, rhs] : llvm::zip_equal(first, second))
    picked.push_back(tazza::shuffle(b, picks, lhs, rhs));
  return picked;
}

Value ItemBuilder::packMask(Value mask) {
  auto type = VectorType::get(1, b.getIntegerType(getNumLanes(mask)));
  Value bits = vector::ExtractOp::create(
      b, vector::BitCastOp::create(b, type, mask), int64_t{0});
  return arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
}

Size ItemBuilder::countBits(Value bits) {
  return Value(math::CtPopOp::create(b, bits));
}
