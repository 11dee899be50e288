//===- EmitByQuery.cpp - Attention for a few queries ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// With too few queries to fill a vector, each streams through its keys and then
// through its values, and keeps its one row of scores in between.

#include "Codegen/CPU/Attention/AttentionBuilder.h"

using namespace mlir;
using namespace mlir::tazza;

namespace {
class QueryEmitter : AttentionBuilder {
public:
  QueryEmitter(AttentionKernelOp kernel, AttentionScheduleAttr schedule)
      : AttentionBuilder(kernel, schedule),
        y(getStart(kernel.getOutputs().front())),
        chunk(schedule.getVectors() * numLanes),
        scaled(reserve(roundUp(keyWidth, numLanes))),
        partials(reserve(numLanes * numLanes)),
        scores(reserve(roundUp(numKeys, numLanes))),
        marks(reserve(hasMasks ? roundUp(numKeys, numLanes) : Size(0))),
        sums(reserve(roundUp(valueWidth, chunk))) {}

  void run();

private:
  Value multiplyRow(Place key);
  Value multiplyKeys(Place keys, Size count);
  /// Returns the greatest score in every lane.
  Value findScores(Size plane, Size query, Place keys, Size count);
  /// Returns the factor in every lane.
  Value exponentiate(Value shift, Size count);
  void addValues(Place values, Span keys, Size at);
  Value reduceLanes(Value vector, function_ref<Value(Value, Value)> combine) {
    return shuffle(b, LaneOffsets(numLanes, 0), fold(vector, 1, combine));
  }

  Place y;
  /// How much of the values' width is summed in registers.
  int64_t chunk;
  Place scaled, partials, scores, marks, sums;
};
} // namespace

/// The products of one key, which have yet to be summed across the lanes.
Value QueryEmitter::multiplyRow(Place key) {
  constexpr int64_t kMaxUnrolledVectors = 16;
  auto step = [&](Size at, LaneMask mask, ValueRange before) {
    Value elements = load(advance(key, at), numLanes, mask);
    return Values{
        mulAdd(elements, load(advance(scaled, at), numLanes), before[0])};
  };
  Values sum{splat(0, numLanes)};
  int64_t width = keyWidth.getConstant().value_or(INT64_MAX);
  if (width > kMaxUnrolledVectors * numLanes)
    return forEachVector(keyWidth, sum, step)[0];
  for (int64_t at = 0; at < width; at += numLanes)
    sum = step(at,
               at + numLanes > width ? lanes.getPrefixMask(width - at)
                                     : LaneMask(),
               sum);
  return sum[0];
}

/// Gives a lane for each of `count` keys.
Value QueryEmitter::multiplyKeys(Place keys, Size count) {
  repeat(0, count, 1, [&](Size key) {
    store(multiplyRow(advance(keys, key, keyWidth)),
          advance(partials, key, numLanes));
  });
  // Each round adds neighbouring lanes, and so halves the number of vectors.
  Values vectors;
  for (int64_t key : llvm::seq(numLanes))
    vectors.push_back(load(advance(partials, key, numLanes), numLanes));
  LaneOffsets even = getGridOffsets(numLanes, 2, 1, 0);
  LaneOffsets odd(llvm::map_range(even, [](int64_t lane) { return lane + 1; }));
  for (int64_t left = numLanes / 2; left > 0; left /= 2) {
    for (int64_t pair : llvm::seq(left)) {
      Value first = vectors[2 * pair], second = vectors[2 * pair + 1];
      Value evens = shuffle(b, even, first, second);
      vectors[pair] = floats.add(evens, shuffle(b, odd, first, second));
    }
  }
  return vectors[0];
}

Value QueryEmitter::findScores(Size plane, Size query, Place keys, Size count) {
  Values greatest = forEachVector(
      count, splat(lowest, numLanes),
      [&](Size at, LaneMask mask, ValueRange before) {
        Value found = multiplyKeys(advance(keys, at, keyWidth),
                                   mask.value ? mask.count : Size(numLanes));
        if (hasMasks) {
          Value given =
              evaluateMarks(plane, query, lanes.count(at), numLanes, mask);
          store(given, advance(marks, at));
          found = applyMarks(found, given);
        }
        if (mask.value)
          found = floats.select(mask.value, found, splat(-kInfinity, numLanes));
        store(found, advance(scores, at));
        return Values{takeGreater(before[0], found)};
      });
  return reduceLanes(
      greatest[0], [&](Value lhs, Value rhs) { return takeGreater(lhs, rhs); });
}

Value QueryEmitter::exponentiate(Value shift, Size count) {
  auto add = [&](Value lhs, Value rhs) { return floats.add(lhs, rhs); };
  // Sums of sums lose less than one long sum.
  int64_t strip = schedule.getKeys() * numLanes;
  Value zeros = splat(0, numLanes);
  Values total =
      repeat(0, count, strip, zeros, [&](Size first, ValueRange outer) {
        Size length = math.min(math.sub(count, first), strip);
        Values part = repeat(
            first, length, numLanes, zeros, [&](Size at, ValueRange inner) {
              Value powers =
                  getPower(load(advance(scores, at), numLanes), shift);
              store(powers, advance(scores, at));
              return Values{add(inner[0], powers)};
            });
        return Values{add(outer[0], part[0])};
      });
  return getFactor(reduceLanes(total[0], add));
}

/// Adds to one chunk of the sums.
void QueryEmitter::addValues(Place values, Span keys, Size at) {
  bool isWhole = SizeBuilder().rem(valueWidth, chunk).is(0);
  SmallVector<LaneMask> masks;
  for (int64_t column = 0; column < chunk; column += numLanes) {
    Size numLeft = math.sub(math.sub(valueWidth, at), column);
    masks.push_back(isWhole || numLeft.getConstant() >= numLanes
                        ? LaneMask()
                        : lanes.getPrefixMask(numLeft));
  }
  auto addKey = [&](Size key, ValueRange before) {
    Value weight = lanes.splat(loadScalar(advance(scores, key)));
    Place row = advance(advance(values, key, valueWidth), at);
    Values after(before);
    for (int64_t number : llvm::seq(schedule.getVectors()))
      after[number] = mulAdd(
          weight, load(advance(row, number, numLanes), numLanes, masks[number]),
          after[number]);
    return after;
  };
  Values zeros(masks.size(), splat(0, numLanes));
  Values added = repeat(
      keys.begin, keys.length, 1, zeros, [&](Size key, ValueRange before) {
        Size isKept = 1;
        if (hasMasks && kernel.mayLeaveOut())
          isKept = isAnyBitSet(getVisibility(load(advance(marks, key), 1)));
        return choose(
            isKept, [&] { return addKey(key, before); },
            [&] { return Values(before); });
      });
  for (int64_t number : llvm::seq(schedule.getVectors())) {
    Place sum = advance(advance(sums, at), number, numLanes);
    store(floats.add(load(sum, numLanes), added[number]), sum);
  }
}

void QueryEmitter::run() {
  forEachUnit(math.mul(numPlanes, numQueries), [&](Size row) {
    Shape position = math.delinearize(row, {numPlanes, numQueries});
    Size plane = position[0], query = position[1];
    Size firstKey = math.mul(math.div(plane, math.max(groupSize, 1)), numKeys);
    Size count =
        kernel.getCausal() ? math.min(numKeys, math.add(query, 1)) : numKeys;
    copyScaled(advance(q, row, keyWidth), scaled, keyWidth, scale);
    Value shift =
        findScores(plane, query, advance(k, firstKey, keyWidth), count);
    Value factor = exponentiate(shift, count);

    fill(sums, roundUp(valueWidth, chunk), 0);
    repeat(0, count, schedule.getKeys(), [&](Size first) {
      Span keys{first, math.min(math.sub(count, first), schedule.getKeys())};
      repeat(0, valueWidth, chunk, [&](Size at) {
        addValues(advance(v, firstKey, valueWidth), keys, at);
      });
    });
    forEachVector(valueWidth, [&](Size at, LaneMask mask) {
      store(floats.mul(load(advance(sums, at), numLanes), factor),
            advance(advance(y, row, valueWidth), at), mask);
    });
  });
}

void tazza::emitAttentionByQuery(AttentionKernelOp kernel,
                                 AttentionScheduleAttr schedule) {
  QueryEmitter(kernel, schedule).run();
}
