//===- EmitScatter.cpp - Launches for sums at given positions -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// A warp owns some rows of a strip of columns. It reads through the indices, a
// warp's worth at a time, and adds the terms that fall in its rows in order. No
// two warps meet, so the sums are repeatable without atomics. Other ways of
// combining a term with the old element run alike.

#include "Codegen/Common/IndexedKernels.h"
#include "Codegen/GPU/Emit/Accesses.h"
#include "Codegen/GPU/Emit/Chunk.h"
#include "Codegen/GPU/Emit/Emitters.h"
#include "Codegen/GPU/Emit/Sums.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tazza::simt {

/// Each further range of rows reads all the indices again.
static constexpr int64_t kEnoughWarps = 4096;
static constexpr int64_t kMinRowsPerWarp = 4;

namespace {
class ScatterEmitter {
public:
  ScatterEmitter(ScatterKernelOp kernel, Launch &launch)
      : kernel(kernel), launch(launch), host(launch.host), b(launch.b),
        math(launch.math), shape(getBufferShape(kernel.getOutput())),
        numTerms(getBufferShape(kernel.getIndices())[0]) {}

  void run();

private:
  Size getOffset(Size row) {
    return math.linearize({plane, row, column}, shape);
  }
  void addTerm(Size term);
  void addTerms(Size firstRow, Size endRow);

  ScatterKernelOp kernel;
  Launch &launch;
  Host &host;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  Shape shape;
  Size numTerms;
  Size lane, plane, column;
};
} // namespace

Size loadRow(Launch &launch, ScatterKernelOp kernel, Size k) {
  Size last = launch.host.sub(getBufferShape(kernel.getOutput())[1], 1);
  return clampPosition(launch.b, load(launch, kernel.getIndices(), k), last);
}

Value evaluateElement(Launch &launch, ScatterKernelOp kernel,
                      const Shape &point, Value old) {
  LaneEvaluator body(launch, kernel.getBody(), 1);
  for (auto [argument, index] :
       llvm::zip(kernel.getBody()->getArguments(), point))
    body.bind(argument, Index::fromThread(index));
  if (Value argument = getOldElement(kernel))
    body.bind(argument, ArrayRef(old));
  return body.evaluateYield().front();
}

void ScatterEmitter::addTerm(Size term) {
  Size offset = getOffset(loadRow(launch, kernel, term));
  Value old = load(launch, kernel.getOutput(), offset);
  Value value = evaluateElement(launch, kernel, {plane, term, column}, old);
  store(launch, kernel.getAssign() ? value : add(b, old, value),
        kernel.getOutput(), offset);
}

void ScatterEmitter::addTerms(Size firstRow, Size endRow) {
  Type word = b.getI32Type();
  auto toSize = [&](Value count) -> Size {
    return Value(arith::IndexCastOp::create(b, b.getIndexType(), count));
  };
  launch.repeat(0, numTerms, kWarpSize, [&](Size first) {
    Size term = math.add(first, lane);
    Size row = loadRow(launch, kernel, math.min(term, host.sub(numTerms, 1)));
    Size isOwn = math.both(
        math.less(term, numTerms),
        math.both(math.lessEqual(firstRow, row), math.less(row, endRow)));
    Value owned = NVVM::VoteSyncOp::create(
        b, word, arith::ConstantIntOp::create(b, word, -1),
        math.materializeCondition(isOwn), NVVM::VoteSyncKind::ballot);
    Size count = math.select(math.less(column, shape[2]),
                             toSize(math::CtPopOp::create(b, owned)), 0);
    launch.repeat(
        0, count, 1, owned, [&](Size, ValueRange left) -> Launch::Values {
          addTerm(math.add(first, toSize(math::CountTrailingZerosOp::create(
                                      b, left.front()))));
          Value lower = arith::SubIOp::create(
              b, left.front(), arith::ConstantIntOp::create(b, word, 1));
          return {arith::AndIOp::create(b, left.front(), lower)};
        });
  });
}

void ScatterEmitter::run() {
  Size numStrips = host.ceilDiv(shape[2], kWarpSize);
  Size numOwners = host.mul(shape[0], numStrips);
  Size wanted = host.ceilDiv(kEnoughWarps, host.max(numOwners, 1));
  Size rowsPerWarp = host.max(host.ceilDiv(shape[1], wanted), kMinRowsPerWarp);
  Size numRanges = host.ceilDiv(shape[1], rowsPerWarp);
  Size numWarps = host.mul(numOwners, numRanges);
  int64_t warpsInBlock = launch.numThreads / kWarpSize;

  launch.forEachTile(host.ceilDiv(numWarps, warpsInBlock), [&](Size tile) {
    Size warp;
    std::tie(warp, lane) =
        launch.split(launch.thread, kWarpSize, launch.numThreads - 1);
    warp = math.add(math.mul(tile, warpsInBlock), warp);
    launch.when(math.less(warp, numWarps), [&] {
      Shape place = math.delinearize(warp, {shape[0], numRanges, numStrips});
      plane = place[0];
      column = math.add(math.mul(place[2], kWarpSize), lane);
      Size firstRow = math.mul(place[1], rowsPerWarp);
      Size numRows = math.min(rowsPerWarp, math.sub(shape[1], firstRow));
      Value zero = arith::ConstantOp::create(
          b, b.getZeroAttr(getDType(kernel.getOutput())));
      launch.when(kernel.getAssign() ? Size(0) : math.less(column, shape[2]),
                  [&] {
                    launch.repeat(firstRow, numRows, 1, [&](Size row) {
                      store(launch, zero, kernel.getOutput(), getOffset(row));
                    });
                  });
      addTerms(firstRow, math.add(firstRow, numRows));
    });
  });
}

void emitScatter(ScatterKernelOp kernel, GPUScheduleAttr schedule, Host &host) {
  if (kernel.getAssign() && !getOldElement(kernel))
    return emitAssignment(kernel, schedule, host);
  Launch::build(host, "scatter", schedule.getThreads(),
                [&](Launch &launch) { ScatterEmitter(kernel, launch).run(); });
}

} // namespace mlir::tazza::simt
