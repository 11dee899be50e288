//===- Network.cpp - Sorts the items in some registers --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A bitonic network compares the items whose positions differ in one bit. Any
// bit of a position may be held by a bit of the register's number or by one of
// the lane's. Only the first kind compares whole vectors, so a bit that is
// needed trades places with one that is not, at a shuffle for each register.

#include "Codegen/CPU/Sort/Network.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
class SortingNetwork {
public:
  SortingNetwork(ItemBuilder &items, MutableArrayRef<Item> registers);

  void run();

private:
  /// The place in `registerBits` of a bit, which is brought there if need be.
  /// `later` lists the bits that are needed next.
  size_t bringToRegisters(unsigned bit, ArrayRef<unsigned> later);
  void trade(size_t registerPlace, size_t lanePlace);
  void reverseUpperHalves(size_t place);
  void restoreOrder();
  void forEachPair(size_t place, function_ref<void(Item &, Item &)> visit);

  ItemBuilder &items;
  MutableArrayRef<Item> registers;
  /// Which bit of a position each bit of a register's or a lane's number is.
  SmallVector<unsigned> registerBits, laneBits;
};
} // namespace

SortingNetwork::SortingNetwork(ItemBuilder &items,
                               MutableArrayRef<Item> registers)
    : items(items), registers(registers) {
  // The order is arbitrary so far, and low bits are needed most.
  unsigned count = llvm::Log2_64(registers.size());
  llvm::append_range(registerBits, llvm::seq(count));
  llvm::append_range(laneBits,
                     llvm::seq(count, count + llvm::Log2_64(items.numLanes)));
}

void SortingNetwork::forEachPair(size_t place,
                                 function_ref<void(Item &, Item &)> visit) {
  size_t step = size_t{1} << place;
  for (size_t number : llvm::seq(registers.size()))
    if (!(number & step))
      visit(registers[number], registers[number | step]);
}

void SortingNetwork::trade(size_t registerPlace, size_t lanePlace) {
  int64_t step = int64_t{1} << lanePlace, numLanes = items.numLanes;
  LaneOffsets lower, upper;
  for (int64_t lane : llvm::seq(numLanes)) {
    lower.push_back(lane & step ? numLanes + lane - step : lane);
    upper.push_back(lower.back() + step);
  }
  forEachPair(registerPlace, [&](Item &first, Item &second) {
    Item traded = items.shuffle(lower, first, second);
    second = items.shuffle(upper, first, second);
    first = traded;
  });
  std::swap(registerBits[registerPlace], laneBits[lanePlace]);
}

size_t SortingNetwork::bringToRegisters(unsigned bit,
                                        ArrayRef<unsigned> later) {
  if (const unsigned *found = llvm::find(registerBits, bit);
      found != registerBits.end())
    return found - registerBits.begin();
  // What is needed last makes room. Of those never needed, the lowest belongs
  // among the lanes in the end.
  const unsigned *evicted =
      llvm::max_element(registerBits, [&](unsigned lhs, unsigned rhs) {
        return std::pair(llvm::find(later, lhs), rhs) <
               std::pair(llvm::find(later, rhs), lhs);
      });
  size_t place = evicted - registerBits.begin();
  trade(place, llvm::find(laneBits, bit) - laneBits.begin());
  return place;
}

/// Two runs that ascend become one that rises and falls.
void SortingNetwork::reverseUpperHalves(size_t place) {
  auto maskLowerBits = [&](ArrayRef<unsigned> bits) {
    size_t mask = 0;
    for (auto [at, bit] : llvm::enumerate(bits))
      mask |= size_t{bit < registerBits[place]} << at;
    return mask;
  };
  LaneOffsets picks;
  for (size_t lane : llvm::seq<size_t>(items.numLanes))
    picks.push_back(static_cast<int64_t>(lane ^ maskLowerBits(laneBits)));
  SmallVector<Item> old(registers.begin(), registers.end());
  for (size_t number : llvm::seq(registers.size())) {
    if (!(number >> place & 1))
      continue;
    const Item &mirror = old[number ^ maskLowerBits(registerBits)];
    registers[number] = items.shuffle(picks, mirror, mirror);
  }
}

void SortingNetwork::restoreOrder() {
  unsigned numLaneBits = laneBits.size();
  // Bits that wait among the registers go first, and may free others.
  for (unsigned round = 0; round < numLaneBits; ++round)
    for (size_t place : llvm::seq(registerBits.size()))
      if (registerBits[place] < numLaneBits)
        trade(place, registerBits[place]);
  // What is left is a permutation within each register, and one of them all.
  auto locate = [](size_t number, ArrayRef<unsigned> bits, unsigned first) {
    size_t found = 0;
    for (auto [at, bit] : llvm::enumerate(bits))
      found |= (number >> (bit - first) & 1) << at;
    return found;
  };
  LaneOffsets picks;
  for (size_t lane : llvm::seq<size_t>(items.numLanes))
    picks.push_back(static_cast<int64_t>(locate(lane, laneBits, 0)));
  SmallVector<Item> old(registers.begin(), registers.end());
  for (auto [number, sorted] : llvm::enumerate(registers)) {
    const Item &found = old[locate(number, registerBits, numLaneBits)];
    sorted = items.shuffle(picks, found, found);
  }
}

void SortingNetwork::run() {
  // Each merge doubles the runs, and works down from their highest bit.
  SmallVector<unsigned> stages;
  for (unsigned top :
       llvm::seq<unsigned>(registerBits.size() + laneBits.size()))
    for (unsigned bit : llvm::reverse(llvm::seq(top + 1)))
      stages.push_back(bit);
  for (auto [number, bit] : llvm::enumerate(stages)) {
    size_t place =
        bringToRegisters(bit, ArrayRef(stages).drop_front(number + 1));
    if (number > 0 && stages[number - 1] == 0)
      reverseUpperHalves(place);
    forEachPair(place,
                [&](Item &low, Item &high) { items.exchange(low, high); });
  }
  restoreOrder();
}

void tazza::sortRegisters(ItemBuilder &items, MutableArrayRef<Item> registers) {
  SortingNetwork(items, registers).run();
}
