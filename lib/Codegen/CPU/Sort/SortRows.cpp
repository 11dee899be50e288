//===- SortRows.cpp - Between a sort's buffers and its items --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Sort/SortRows.h"

#include "Codegen/Common/SortKeys.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

/// The lanes of the passes that only look for something.
static constexpr int64_t kSearchLanes = 8;
/// A threshold from fewer elements for each wanted one would let most through.
static constexpr int64_t kMinElementsPerCandidate = 16;

SortRows::SortRows(ItemBuilder &items, SortKernelOp kernel)
    : numRows(getBufferShape(kernel.getInput())[0]),
      length(getBufferShape(kernel.getInput())[1]),
      count(getBufferShape(kernel.getOutputs()[0])[1]), items(items),
      tasks(items.tasks), b(items.b), math(items.math),
      dtype(getDType(kernel.getInput())), descending(kernel.getDescending()),
      hasRanks(kernel.getRanks()) {
  auto flatten = [&](Value buffer) {
    return buffer ? viewBuffer(b, buffer, math.product(getBufferShape(buffer)))
                  : buffer;
  };
  input = flatten(kernel.getInput());
  values = flatten(kernel.getValues());
  indices = flatten(kernel.getIndices());
}

TaskBuilder::Values SortRows::forEachVector(LaneBuilder &lanes, Size start,
                                            Span positions, ValueRange carried,
                                            VectorStep step) {
  auto visit = [&](Size position, LaneMask mask, ValueRange before) {
    Lanes offsets = lanes.count(math.add(start, position));
    return step(position, lanes.toVector(lanes.load(input, offsets, mask)),
                mask, before);
  };
  Size numOdd = math.rem(positions.length, lanes.getNumLanes());
  Size numWhole = math.sub(positions.length, numOdd);
  TaskBuilder::Values after =
      tasks.repeat(positions.begin, numWhole, lanes.getNumLanes(), carried,
                   [&](Size position, ValueRange before) {
                     return visit(position, {}, before);
                   });
  return tasks.choose(
      math.less(0, numOdd),
      [&] {
        return visit(math.add(positions.begin, numWhole),
                     lanes.getPrefixMask(numOdd), after);
      },
      [&] { return after; });
}

void SortRows::read(Size row, Span positions, Size offset) {
  LaneBuilder &lanes = items.lanes;
  forEachVector(lanes, math.mul(row, length), positions, {},
                [&](Size position, Value elements, LaneMask, ValueRange) {
                  Value keys = encodeSortKeys(b, elements, descending);
                  items.store(
                      items.pack(keys, lanes.toVector(lanes.count(position))),
                      math.add(offset, position));
                  return TaskBuilder::Values();
                });
}

//===----------------------------------------------------------------------===//
// Candidates
//===----------------------------------------------------------------------===//

Size SortRows::wantsFew() {
  if (hasRanks || count == length)
    return 0;
  Size numGroups = math.mul(math.ceilDiv(count, kSearchLanes), kSearchLanes);
  return math.lessEqual(numGroups, math.div(length, kMinElementsPerCandidate));
}

/// Each lane of each block of the row is a group. There are `count` groups or
/// more, so as many keys are no greater than the greatest of the groups' least.
Value SortRows::findThreshold(LaneBuilder &lanes, Size start) {
  Size numBlocks = math.max(math.ceilDiv(count, kSearchLanes), 1);
  Size blockLength = math.mul(
      math.div(math.div(length, kSearchLanes), numBlocks), kSearchLanes);
  unsigned width = items.keyType.getWidth();
  Value zeros = lanes.zeros(items.keyType);
  Value lowest = createIntegerLike(b, zeros, APInt::getSignedMinValue(width));
  Value highest = createIntegerLike(b, zeros, APInt::getSignedMaxValue(width));
  auto findLeast = [&](Size block) {
    return tasks.repeat(
        math.add(start, math.mul(block, blockLength)), blockLength,
        kSearchLanes, highest,
        [&](Size offset, ValueRange least) -> TaskBuilder::Values {
          Value elements = lanes.load(input, lanes.count(offset), {}).vector;
          return {arith::MinSIOp::create(
              b, least[0], encodeSortKeys(b, elements, descending))};
        })[0];
  };
  Value greatest = tasks.repeat(
      0, numBlocks, 1, lowest,
      [&](Size block, ValueRange before) -> TaskBuilder::Values {
        return {arith::MaxSIOp::create(b, before[0], findLeast(block))};
      })[0];
  return vector::ReductionOp::create(b, vector::CombiningKind::MAXSI, greatest);
}

Size SortRows::readCandidates(Size row, Size offset) {
  LaneBuilder lanes(b, kSearchLanes);
  Size start = math.mul(row, length);
  Value thresholds = lanes.splat(findThreshold(lanes, start));

  // The state is where the next item goes, and the lanes that are left.
  auto takeLane = [&](Size first, ValueRange state) {
    Size position =
        math.add(first, Value(math::CountTrailingZerosOp::create(b, state[1])));
    Value element = memref::LoadOp::create(
        b, input, math.materialize(math.add(start, position)));
    items.store(items.pack(encodeSortKeys(b, element, descending),
                           math.materialize(position)),
                state[0]);
    Value left = arith::AndIOp::create(b, state[1],
                                       math.materialize(math.sub(state[1], 1)));
    return std::pair(math.less(0, left),
                     math.materialize({math.add(state[0], 1), left}));
  };
  auto takeVector = [&](Size first, Value elements, LaneMask mask,
                        ValueRange next) {
    Value passes = arith::CmpIOp::create(
        b, arith::CmpIPredicate::sle, encodeSortKeys(b, elements, descending),
        thresholds);
    if (mask.value)
      passes = arith::AndIOp::create(b, passes, mask.value);
    Value bits = items.packMask(passes);
    return tasks.choose(
        math.less(0, bits),
        [&]() -> TaskBuilder::Values {
          return {tasks.repeatWhile({next[0], bits}, [&](ValueRange state) {
            return takeLane(first, state);
          })[0]};
        },
        [&] { return TaskBuilder::Values(next); });
  };
  Size end = forEachVector(lanes, start, {0, length}, math.materialize(offset),
                           takeVector)[0];
  return math.sub(end, offset);
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

void SortRows::write(Size row, Span positions, Size offset, Size limit) {
  LaneBuilder &lanes = items.lanes;
  Size first = math.add(math.mul(row, count), positions.begin);
  tasks.repeat(0, positions.length, items.numLanes, [&](Size step) {
    Item sorted = items.load(math.add(offset, step));
    SmallVector<std::pair<Value, Value>, 2> stores;
    if (indices)
      stores.emplace_back(items.getIndices(sorted), indices);
    if (values && indices && isa<FloatType>(dtype)) {
      // The lanes past the end hold anything.
      Value picks = arith::MinUIOp::create(
          b,
          arith::IndexCastOp::create(b, lanes.getVectorType(b.getIndexType()),
                                     stores[0].first),
          lanes.splat(math.materialize(math.sub(length, 1))));
      Lanes start = Lanes::uniform(math.materialize(math.mul(row, length)));
      stores.emplace_back(
          lanes.load(input, lanes.add(Lanes::varying(picks), start), {}).vector,
          values);
    } else if (values) {
      stores.emplace_back(
          decodeSortKeys(b, items.getKeys(sorted), dtype, descending), values);
    }
    Size target = math.add(first, step), room = math.sub(limit, target);
    auto store = [&](LaneMask mask) {
      for (auto [vector, output] : stores)
        lanes.store(vector, output, lanes.count(target), mask);
    };
    tasks.when(
        math.lessEqual(items.numLanes, room), [&] { store({}); },
        [&] { store(lanes.getPrefixMask(room)); });
  });
}

Size SortRows::hasUnusualBits(Span rows) {
  LaneBuilder lanes(b, kSearchLanes);
  Value changes = forEachVector(
      lanes, math.mul(rows.begin, length), {0, math.mul(rows.length, length)},
      lanes.zeros(items.keyType),
      [&](Size, Value elements, LaneMask,
          ValueRange before) -> TaskBuilder::Values {
        Value keys = encodeSortKeys(b, elements, /*descending=*/false);
        Value usual = decodeSortKeys(b, keys, dtype, /*descending=*/false);
        Value bits = convertToBits(b, elements);
        return {arith::OrIOp::create(
            b, before[0],
            arith::XOrIOp::create(b, bits, convertToBits(b, usual)))};
      })[0];
  return math.less(0, items.packMask(arith::CmpIOp::create(
                          b, arith::CmpIPredicate::ne, changes,
                          lanes.zeros(items.keyType))));
}

/// The output's zeros are the input's in their order, and so are its NaNs.
void SortRows::restoreRow(Size row, Size zeros, Size nans) {
  Value scratch = items.buffers[0];
  auto classify = [&](Value element) -> std::array<Value, 2> {
    Value key = encodeSortKeys(b, element, /*descending=*/false);
    Value zero = arith::ConstantIntOp::create(b, items.keyType, 0);
    return {
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, key, zero),
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, element, element)};
  };
  auto advance = [&](Value next, Value isTaken) {
    return math.materialize(math.add(
        next, Value(arith::IndexCastUIOp::create(b, next.getType(), isTaken))));
  };
  SmallVector<Value> lists = math.materialize({zeros, nans});
  tasks.repeat(
      math.mul(row, length), length, 1, lists, [&](Size at, ValueRange ends) {
        Value element = memref::LoadOp::create(b, input, math.materialize(at));
        TaskBuilder::Values next;
        for (auto [isListed, end] : llvm::zip_equal(classify(element), ends)) {
          memref::StoreOp::create(b, convertToBits(b, element), scratch, end);
          next.push_back(advance(end, isListed));
        }
        return next;
      });
  tasks.repeat(
      math.mul(row, count), count, 1, lists, [&](Size at, ValueRange heads) {
        Value index = math.materialize(at);
        Value element = memref::LoadOp::create(b, values, index);
        Value bits = convertToBits(b, element);
        TaskBuilder::Values next;
        for (auto [isListed, head] :
             llvm::zip_equal(classify(element), heads)) {
          Value listed = memref::LoadOp::create(b, scratch, head);
          bits = arith::SelectOp::create(b, isListed, listed, bits);
          next.push_back(advance(head, isListed));
        }
        memref::StoreOp::create(b, arith::BitcastOp::create(b, dtype, bits),
                                values, index);
        return next;
      });
}

void SortRows::restoreBits(Span rows, Size zeros, Size nans) {
  tasks.when(hasUnusualBits(rows), [&] {
    tasks.repeat(rows.begin, rows.length, 1,
                 [&](Size row) { restoreRow(row, zeros, nans); });
  });
}
