//===- EmitSort.cpp - Launches for a sort ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A merge sort in which a thread moves one element. It counts, by a binary
// search in each of the other runs that are merged, the keys that go ahead of
// its own. No thread waits for another, and ranks make no difference.

#include "Codegen/Common/SortKeys.h"
#include "Codegen/GPU/Emit/Accesses.h"
#include "Codegen/GPU/Emit/Emitters.h"
#include "Dispatch/Buffers.h"

namespace mlir::tazza::simt {

/// Each launch merges 2 to the power of this many runs. A dynamic length needs
/// the code of every launch, so it has fewer.
static constexpr int64_t kStaticMergeBits = 2, kDynamicMergeBits = 4;
/// No GPU has the memory for a longer row.
static constexpr int64_t kLongestRowBits = 36;

namespace {
class MergeEmitter {
public:
  MergeEmitter(SortKernelOp kernel, GPUScheduleAttr schedule, Host &host)
      : kernel(kernel), host(host), numThreads(schedule.getThreads()),
        numRows(getBufferShape(kernel.getInput())[0]),
        length(getBufferShape(kernel.getInput())[1]),
        numElements(host.mul(numRows, length)) {}

  void run();

private:
  /// Gives each thread a row, and a position below `width`.
  void launchOver(StringRef name, Size width,
                  function_ref<void(Launch &, Size, Size)> body);
  Size countAhead(Launch &launch, Size start, Size count, int64_t runBits,
                  Value key, Size takesEqual);
  void merge(Size side, int64_t runBits, int64_t mergeBits);

  SortKernelOp kernel;
  Host &host;
  int64_t numThreads;
  Size numRows, length, numElements;
  /// Each has two sides, of which a merge reads one and writes the other.
  Value keys, indices;
};
} // namespace

void MergeEmitter::launchOver(StringRef name, Size width,
                              function_ref<void(Launch &, Size, Size)> body) {
  Size count = host.mul(numRows, width), divisor = host.max(width, 1);
  launchForEach(host, name, numThreads, count, [&](Launch &launch, Size item) {
    auto [row, position] = launch.split(item, divisor, getBound(count));
    body(launch, row, position);
  });
}

Size MergeEmitter::countAhead(Launch &launch, Size start, Size count,
                              int64_t runBits, Value key, Size takesEqual) {
  ImplicitLocOpBuilder &b = launch.b;
  SizeBuilder &math = launch.math;
  auto narrow = [&](Size, ValueRange state) {
    Size next = math.add(state[0], state[1]);
    Value other =
        load(launch, keys, math.add(start, math.sub(math.min(next, count), 1)));
    auto compare = [&](arith::CmpIPredicate predicate) -> Size {
      return Value(arith::CmpIOp::create(b, predicate, other, key));
    };
    Size isTie = math.both(compare(arith::CmpIPredicate::eq), takesEqual);
    Size isAhead = math.either(compare(arith::CmpIPredicate::slt), isTie);
    isAhead = math.both(isAhead, math.lessEqual(next, count));
    return math.materialize(
        {math.select(isAhead, next, state[0]), math.div(state[1], 2)});
  };
  return launch.repeat(0, runBits + 1, 1,
                       math.materialize({0, int64_t{1} << runBits}), narrow)[0];
}

void MergeEmitter::merge(Size side, int64_t runBits, int64_t mergeBits) {
  int64_t runLength = int64_t{1} << runBits, merged = runLength << mergeBits;
  Size from = host.mul(side, numElements), to = host.sub(numElements, from);
  Size width = host.select(host.less(runLength, length), length, 0);
  launchOver("merge", width, [&](Launch &launch, Size row, Size position) {
    SizeBuilder &math = launch.math;
    Size start = math.mul(row, length), source = math.add(from, start);
    Value key = load(launch, keys, math.add(source, position));
    Size first = math.sub(position, math.rem(position, merged));
    Size place = math.rem(position, runLength);
    Size ownRun = math.sub(position, place);
    Size target = launch.repeat(
        first, math.min(merged, math.sub(length, first)), runLength,
        math.materialize(math.add(first, place)),
        [&](Size run, ValueRange before) -> Launch::Values {
          Size ahead = countAhead(launch, math.add(source, run),
                                  math.min(runLength, math.sub(length, run)),
                                  runBits, key, math.less(run, ownRun));
          return {math.materialize(math.add(
              before[0], math.select(math.equal(run, ownRun), 0, ahead)))};
        })[0];
    target = math.add(math.add(to, start), target);
    store(launch, key, keys, target);
    store(launch, load(launch, indices, math.add(source, position)), indices,
          target);
  });
}

void MergeEmitter::run() {
  Size count = getBufferShape(kernel.getOutputs()[0])[1];
  if (host.mul(numRows, count).is(0))
    return;
  Value input = kernel.getInput();
  Size capacity = host.mul(numElements, 2);
  keys = allocateBuffer(
      host.b, capacity,
      host.b.getIntegerType(getDType(input).getIntOrFloatBitWidth()));
  indices = allocateBuffer(host.b, capacity, host.b.getI64Type());
  launchOver("make_keys", length, [&](Launch &launch, Size row, Size position) {
    ImplicitLocOpBuilder &b = launch.b;
    Size offset = launch.math.add(launch.math.mul(row, length), position);
    store(
        launch,
        encodeSortKeys(b, load(launch, input, offset), kernel.getDescending()),
        keys, offset);
    Value index = b.createOrFold<arith::IndexCastOp>(
        b.getI64Type(), launch.math.materialize(position));
    store(launch, index, indices, offset);
  });

  std::optional<int64_t> known = length.getConstant();
  int64_t mergeBits = known ? kStaticMergeBits : kDynamicMergeBits;
  int64_t rowBits = known ? llvm::Log2_64_Ceil(*known) : kLongestRowBits;
  Size lastSide = 0;
  for (int64_t runBits = 0; runBits < rowBits; runBits += mergeBits) {
    int64_t side = runBits / mergeBits % 2;
    merge(side, runBits, mergeBits);
    lastSide = host.select(host.less(int64_t{1} << runBits, length), 1 - side,
                           lastSide);
  }

  Size sorted = host.mul(lastSide, numElements);
  launchOver(
      "take_sorted", count, [&](Launch &launch, Size row, Size position) {
        SizeBuilder &math = launch.math;
        Size start = math.mul(row, length);
        Size target = math.add(math.mul(row, count), position);
        Value index =
            load(launch, indices, math.add(math.add(sorted, start), position));
        if (Value output = kernel.getIndices())
          store(launch, index, output, target);
        if (Value output = kernel.getValues()) {
          Value pick = arith::IndexCastOp::create(
              launch.b, launch.b.getIndexType(), index);
          store(launch, load(launch, input, math.add(start, pick)), output,
                target);
        }
      });
}

void emitSort(SortKernelOp kernel, GPUScheduleAttr schedule, Host &host) {
  MergeEmitter(kernel, schedule, host).run();
}

} // namespace mlir::tazza::simt
