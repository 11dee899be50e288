//===- Quicksort.cpp - Sorts the items of a row ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Sort/Quicksort.h"

#include "Codegen/CPU/Sort/Network.h"
#include "Codegen/Common/SortKeys.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

/// The words of a leaf take this many vectors.
static constexpr int64_t kLeafRegisters = 16;
/// Each further size of network suits shorter leaves, but takes compile time.
static constexpr int64_t kNumNetworks = 3;
/// From this depth on, a pivot halves the range of the items instead. So no
/// input takes more passes than this and the bits of an item.
static constexpr int64_t kMaxSampledDepth = 48;
/// Lanes are permuted in parts of this size, as x86 does best.
static constexpr int64_t kPermutedBits = 32;

Segment Segment::fromValues(ValueRange values) {
  return {values[0], values[1], values[2], values[3], values[4]};
}

SmallVector<Value> Segment::getValues(SizeBuilder &math) const {
  SmallVector<Value> values = math.materialize({begin, end, depth});
  values.append({least, greatest});
  return values;
}

//===----------------------------------------------------------------------===//
// Scratch
//===----------------------------------------------------------------------===//

Quicksort::Quicksort(ItemBuilder &items, Size length, Size count, Value ranks)
    : items(items), tasks(items.tasks), b(items.b), math(items.math),
      length(length), count(count), ranks(ranks),
      leafSize(kLeafRegisters / items.numWords * items.numLanes),
      hasShortRows(length.getConstant().value_or(INT64_MAX) <= leafSize) {
  if (hasShortRows)
    leafSize = std::max<int64_t>(llvm::PowerOf2Ceil(length.getStatic()),
                                 2 * items.numLanes);
  // A leaf's loads may run past its row.
  pitch = math.mul(math.add(math.div(length, leafSize), 2), leafSize);
}

Size Quicksort::getStackHeight() const {
  return kMaxSampledDepth + items.numberType.getWidth();
}

void Quicksort::allocate(Size numRows, Size numTasks) {
  firstLeaf = getRowOffset(numRows);
  items.allocate(math.add(firstLeaf, math.mul(numTasks, leafSize)));
  if (hasShortRows)
    return;
  stacks = allocateSegments(math.mul(numTasks, getStackHeight()));
  createPermutations();
}

/// For each mask, the parts of the lanes that it leaves out, then the others.
void Quicksort::createPermutations() {
  int64_t partsPerLane = items.wordType.getWidth() / kPermutedBits;
  SmallVector<int8_t> parts;
  for (int64_t mask : llvm::seq(int64_t{1} << items.numLanes))
    for (int64_t bit : {0, 1})
      for (int64_t part : llvm::seq(items.numLanes * partsPerLane))
        if ((mask >> part / partsPerLane & 1) == bit)
          parts.push_back(static_cast<int8_t>(part));
  permutations = allocateBuffer(b, Size(std::ssize(parts)), b.getI8Type());
  tasks.when(math.less(leafSize, length), [&] {
    constexpr int64_t kBytesPerStore = 64;
    for (ArrayRef<int8_t> rest = parts; !rest.empty();) {
      ArrayRef<int8_t> some = rest.take_front(kBytesPerStore);
      auto type = VectorType::get(std::ssize(some), b.getI8Type());
      vector::StoreOp::create(
          b, arith::ConstantOp::create(b, DenseElementsAttr::get(type, some)),
          permutations, math.materialize(some.begin() - parts.begin()));
      rest = rest.drop_front(some.size());
    }
  });
}

Value Quicksort::allocateSegments(Size numSegments) {
  return allocateBuffer(
      b, math.mul(numSegments, Segment::kNumFields),
      b.getIntegerType(std::max(items.numberType.getWidth(), 64U)));
}

Segment Quicksort::loadSegment(Value buffer, Size number) {
  Size first = math.mul(number, Segment::kNumFields);
  auto load = [&](int64_t field, Type type) {
    Value stored = memref::LoadOp::create(
        b, buffer, math.materialize(math.add(first, field)));
    return getValueOrCreateCastToIndexLike(b, b.getLoc(), type, stored);
  };
  Type index = b.getIndexType();
  return {load(0, index), load(1, index), load(2, index),
          load(3, items.numberType), load(4, items.numberType)};
}

void Quicksort::storeSegment(const Segment &segment, Value buffer,
                             Size number) {
  Size first = math.mul(number, Segment::kNumFields);
  for (auto [field, value] : llvm::enumerate(segment.getValues(math)))
    memref::StoreOp::create(
        b,
        getValueOrCreateCastToIndexLike(b, b.getLoc(), getDType(buffer), value),
        buffer, math.materialize(math.add(first, static_cast<int64_t>(field))));
}

Size Quicksort::locate(Size row, Size depth, Size position) {
  Size half = math.mul(math.rem(depth, 2), pitch);
  return math.add(math.add(getRowOffset(row), half), position);
}

//===----------------------------------------------------------------------===//
// Splitting
//===----------------------------------------------------------------------===//

Segment Quicksort::getWhole(Size numItems) {
  unsigned width = items.numberType.getWidth();
  auto create = [&](const APInt &number) -> Value {
    return arith::ConstantOp::create(
        b, b.getIntegerAttr(items.numberType, number));
  };
  return {0, numItems, 0, create(APInt::getSignedMinValue(width)),
          create(APInt::getSignedMaxValue(width))};
}

Size Quicksort::isWanted(const Segment &segment) {
  Size startsInTime = count == length ? 1 : math.less(segment.begin, count);
  if (!ranks)
    return startsInTime;
  Size numRanks = getBufferShape(ranks)[0];
  Size holdsRank = tasks.choose(
      math.less(0, numRanks),
      [&]() -> TaskBuilder::Values {
        auto loadRank = [&](Size number) -> Size {
          Value rank =
              memref::LoadOp::create(b, ranks, math.materialize(number));
          return Value(arith::IndexCastOp::create(b, b.getIndexType(), rank));
        };
        // Finds the last rank ahead of the segment's end, or else the first.
        Size found = tasks.repeatWhile(
            math.materialize({0, numRanks}), [&](ValueRange range) {
              Size half = math.div(range[1], 2);
              Size middle = math.add(range[0], half);
              Size isAhead = math.less(loadRank(middle), segment.end);
              Size first = math.select(isAhead, middle, range[0]);
              Size left = math.sub(range[1], half);
              return std::pair(math.less(1, left),
                               math.materialize({first, left}));
            })[0];
        Size rank = loadRank(found);
        return {math.materializeCondition(
            math.both(math.lessEqual(segment.begin, rank),
                      math.less(rank, segment.end)))};
      },
      [&] { return TaskBuilder::Values{math.materializeCondition(0)}; })[0];
  return math.both(startsInTime,
                   math.either(holdsRank, math.less(count, segment.end)));
}

Size Quicksort::needsSplit(const Segment &segment) {
  Size isLong = math.less(leafSize, math.sub(segment.end, segment.begin));
  Value mayDiffer = arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                          segment.least, segment.greatest);
  return math.both(math.both(isLong, mayDiffer), isWanted(segment));
}

static Value findMedian(ImplicitLocOpBuilder &b, ArrayRef<Value> three) {
  Value low = arith::MinSIOp::create(b, three[0], three[1]);
  Value high = arith::MaxSIOp::create(b, three[0], three[1]);
  return arith::MaxSIOp::create(b, low,
                                arith::MinSIOp::create(b, high, three[2]));
}

/// The pivot is below the segment's upper bound, so both parts have a narrower
/// range. A run of equal items is thus known as such after two splits.
Value Quicksort::choosePivot(Size offset, const Segment &segment) {
  Size stride = math.div(math.sub(segment.end, segment.begin), 9);
  offset = math.add(offset, math.div(stride, 2));
  SmallVector<Value, 3> medians;
  for (int64_t first : llvm::seq(3)) {
    SmallVector<Value, 3> samples;
    for (int64_t number = first; number < 9; number += 3)
      samples.push_back(
          items.loadNumber(math.add(offset, math.mul(stride, number))));
    medians.push_back(findMedian(b, samples));
  }
  Value one = createIntegerLike(b, segment.least,
                                APInt(items.numberType.getWidth(), 1));
  Value limit = arith::SubIOp::create(b, segment.greatest, one);
  Value sampled = arith::MinSIOp::create(b, findMedian(b, medians), limit);
  Value range = arith::SubIOp::create(b, segment.greatest, segment.least);
  Value middle = arith::AddIOp::create(b, segment.least,
                                       arith::ShRUIOp::create(b, range, one));
  Size isShallow = math.less(segment.depth, kMaxSampledDepth);
  return arith::SelectOp::create(b, math.materializeCondition(isShallow),
                                 sampled, middle);
}

Item Quicksort::moveToBack(const Item &vector, Value maskBits) {
  int64_t numParts = items.numLanes * items.wordType.getWidth() / kPermutedBits;
  auto type = VectorType::get(numParts, b.getIntegerType(kPermutedBits));
  Value picks = arith::ExtUIOp::create(
      b, type,
      vector::LoadOp::create(b, VectorType::get(numParts, b.getI8Type()),
                             permutations,
                             math.materialize(math.mul(maskBits, numParts))));
  // LLVM makes one instruction of this, where a CPU has one.
  return llvm::map_to_vector<2>(vector, [&](Value word) {
    Value parts = b.createOrFold<vector::BitCastOp>(type, word);
    SmallVector<Value> picked;
    for (int64_t part : llvm::seq(numParts)) {
      Value pick = arith::IndexCastUIOp::create(
          b, b.getIndexType(), vector::ExtractOp::create(b, picks, part));
      picked.push_back(vector::ExtractOp::create(b, parts, OpFoldResult(pick)));
    }
    return b.createOrFold<vector::BitCastOp>(
        word.getType(), vector::FromElementsOp::create(b, type, picked));
  });
}

/// Fills `to` from both ends, and returns how many items exceed the pivot. Each
/// vector is stored whole at both, which is harmless while the gap between them
/// is of whole vectors. So the odd items go first.
Size Quicksort::partition(Size from, Size to, Size numItems, Value pivot) {
  int64_t numLanes = items.numLanes;
  Item pivots = items.splatNumber(pivot);
  Size last = math.add(to, math.sub(numItems, numLanes));

  Size numOdd = math.rem(numItems, numLanes);
  Item odd = items.load(from);
  Value exceeds = items.isGreater(odd, pivots);
  Value isOdd = items.lanes.getPrefixMask(numOdd).value;
  auto withOthers = [&](bool areHigh) {
    Value others = items.lanes.splat(math.materializeCondition(areHigh));
    return items.packMask(arith::SelectOp::create(b, isOdd, exceeds, others));
  };
  items.store(moveToBack(odd, withOthers(true)), to);
  Value oddBits = withOthers(false);
  items.store(moveToBack(odd, oddBits), last);

  return tasks.repeat(
      numOdd, math.sub(numItems, numOdd), numLanes,
      math.materialize(items.countBits(oddBits)),
      [&](Size position, ValueRange numHigh) -> TaskBuilder::Values {
        Item vector = items.load(math.add(from, position));
        Value bits = items.packMask(items.isGreater(vector, pivots));
        vector = moveToBack(vector, bits);
        items.store(vector, math.add(to, math.sub(position, numHigh[0])));
        items.store(vector, math.sub(last, numHigh[0]));
        return {math.materialize(math.add(numHigh[0], items.countBits(bits)))};
      })[0];
}

std::pair<Segment, Segment> Quicksort::split(Size row, const Segment &segment) {
  Size depth = math.add(segment.depth, 1);
  Size from = locate(row, segment.depth, segment.begin);
  Value pivot = choosePivot(from, segment);
  Size numHigh = partition(from, locate(row, depth, segment.begin),
                           math.sub(segment.end, segment.begin), pivot);
  Size middle = math.sub(segment.end, numHigh);
  Value next = arith::AddIOp::create(
      b, pivot,
      createIntegerLike(b, pivot, APInt(items.numberType.getWidth(), 1)));
  return {{segment.begin, middle, depth, segment.least, pivot},
          {middle, segment.end, depth, next, segment.greatest}};
}

//===----------------------------------------------------------------------===//
// Sorting
//===----------------------------------------------------------------------===//

void Quicksort::sortLeaf(Size from, Size to, Size numItems,
                         int64_t numRegisters) {
  int64_t numLanes = items.numLanes;
  Item padding = items.splatNumber(getWhole(0).greatest);
  Value bound = items.lanes.splat(b.createOrFold<arith::IndexCastOp>(
      items.wordType, math.materialize(numItems)));
  SmallVector<Item> registers;
  for (int64_t first = 0; first < numRegisters * numLanes; first += numLanes) {
    Value positions = b.createOrFold<arith::IndexCastOp>(
        bound.getType(), items.lanes.toVector(items.lanes.count(first)));
    Value isItem =
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt, positions, bound);
    registers.push_back(
        items.select(isItem, items.load(math.add(from, first)), padding));
  }
  sortRegisters(items, registers);
  for (const Item &sorted : registers) {
    items.store(sorted, to);
    to = math.add(to, numLanes);
  }
}

void Quicksort::finish(Size task, Size row, const Segment &segment, Sink sink) {
  Size numItems = math.sub(segment.end, segment.begin);
  Size from = locate(row, segment.depth, segment.begin);
  Size leaf = math.add(firstLeaf, math.mul(task, leafSize));
  Size end = count == length ? segment.end : math.min(segment.end, count);
  Size isLeaf = math.lessEqual(numItems, leafSize);

  int64_t most = leafSize / items.numLanes;
  int64_t fewest =
      hasShortRows ? most : std::max<int64_t>(most >> (kNumNetworks - 1), 2);
  auto sortIn = [&](auto &self, int64_t numRegisters) -> void {
    tasks.when(
        numRegisters == most
            ? Size(1)
            : math.lessEqual(numItems, numRegisters * items.numLanes),
        [&] { sortLeaf(from, leaf, numItems, numRegisters); },
        [&] { self(self, 2 * numRegisters); });
  };
  tasks.when(math.less(segment.begin, end), [&] {
    tasks.when(isLeaf, [&] { sortIn(sortIn, fewest); });
    sink(math.select(isLeaf, leaf, from),
         {segment.begin, math.sub(end, segment.begin)});
  });
}

void Quicksort::sort(Size task, Size row, const Segment &segment, Sink sink) {
  if (hasShortRows)
    return finish(task, row, segment, sink);

  // The state is a segment, and the place in the stack above its later ones.
  auto getState = [&](const Segment &next, Size top) {
    SmallVector<Value> state = next.getValues(math);
    state.push_back(math.materialize(top));
    return state;
  };
  Size bottom = math.mul(task, getStackHeight());
  tasks.repeatWhile(getState(segment, bottom), [&](ValueRange state) {
    Segment current = Segment::fromValues(state);
    Size top = state.back();
    TaskBuilder::Values next = tasks.choose(
        needsSplit(current),
        [&] {
          auto [low, high] = split(row, current);
          storeSegment(high, stacks, top);
          return getState(low, math.add(top, 1));
        },
        [&] {
          finish(task, row, current, sink);
          Size below = math.sub(top, 1);
          return getState(loadSegment(stacks, math.max(below, bottom)), below);
        });
    return std::pair(math.lessEqual(bottom, next.back()), next);
  });
}
