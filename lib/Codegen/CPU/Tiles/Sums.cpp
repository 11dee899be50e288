//===- Sums.cpp - Where a contraction's sums go ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Tiles/Sums.h"

#include "Codegen/CPU/Tiles/RegisterTile.h"
#include "Codegen/Common/BodyCloner.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::tazza;

using SumLoop = BlockedNest::Loop;

Value tazza::widenTerms(ImplicitLocOpBuilder &b, Value terms) {
  auto type = cast<VectorType>(terms.getType());
  return type.getElementType().isF32()
             ? arith::ExtFOp::create(b, type.clone(b.getF64Type()), terms)
             : terms;
}

Value tazza::narrowTotals(ImplicitLocOpBuilder &b, Value totals, Type type) {
  return totals.getType() == type ? totals
                                  : arith::TruncFOp::create(b, type, totals);
}

SumStore::SumStore(BlockedNest &nest, Size numTasks)
    : nest(nest), b(nest.b), math(nest.math),
      isSplit(math.less(1, nest.numParts)) {
  if (nest.plan.fusesEpilogue && nest.numTermBlocks.is(1))
    return;
  int64_t lanes = nest.plan.numLanes;
  auto measure = [&](ArrayRef<unsigned> some) {
    return math.select(isSplit, nest.multiply(some, &SumLoop::extent),
                       nest.multiply(some, &SumLoop::maxLength));
  };
  // An odd number of cache lines spreads the rows over all sets.
  int64_t line = std::max(
      lanes, kCacheLineBytes / getElementBytes(nest.kernel.getProductSum()));
  Size numColumns = measure(nest.columns);
  pitch = math.mul(math.ceilDiv(numColumns, lanes), lanes);
  pitch = math.add(
      pitch, math.select(math.equal(math.rem(pitch, 8 * line), 0), line, 0));
  partStride = math.mul(measure(nest.allRows), pitch);
  Size numSlots = math.select(
      isSplit,
      math.mul(nest.numParts, nest.multiply(nest.batch, &SumLoop::extent)),
      numTasks);
  memory = allocateBuffer(b, math.mul(numSlots, partStride),
                          nest.kernel.getProductSum().getType());

  for (OpOperand &output : nest.kernel.getDpsInitsMutable()) {
    AffineMap map = nest.kernel.getMatchingIndexingMap(&output);
    LoopList order = nest.parallel;
    auto findAxis = [&](unsigned loop) {
      return map.getResultPosition(
          b.getAffineDimExpr(nest.plan.loops[loop].getStepDim()));
    };
    llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
      return findAxis(lhs) < findAxis(rhs);
    });
    outputs.emplace_back(
        viewBuffer(b, output.get(), nest.collect(order, &SumLoop::extent)),
        order);
  }
}

void SumStore::enterBlock(Size task, Size part) {
  if (!memory)
    return;
  Size first =
      math.add(math.mul(nest.linearize(nest.allRows, &SumLoop::begin), pitch),
               nest.linearize(nest.columns, &SumLoop::begin));
  Size slot = math.add(
      math.mul(nest.linearize(nest.batch, &SumLoop::position), nest.numParts),
      part);
  base = math.select(isSplit, math.mul(slot, partStride),
                     math.sub(math.mul(task, partStride), first));
}

Value SumStore::locate(Size row, Size column) {
  return math.materialize(
      math.add(math.add(base, math.mul(row, pitch)), column));
}

void SumStore::combineParts() {
  auto type = VectorType::get(nest.plan.numLanes, getDType(memory));
  auto combine = [&](Size row, Size column) {
    Value first = locate(row, column);
    auto load = [&](Size part) {
      Size offset = math.add(first, math.mul(part, partStride));
      return widenTerms(
          b, vector::LoadOp::create(b, type, memory, math.materialize(offset)));
    };
    Value total =
        nest.repeat(1, math.sub(nest.numParts, 1), 1, load(0),
                    [&](Size part, ValueRange totals) {
                      return SmallVector{addElements(b, totals[0], load(part))};
                    })[0];
    vector::StoreOp::create(b, narrowTotals(b, total, type), memory, first);
  };
  nest.repeat(nest.linearize(nest.allRows, &SumLoop::begin),
              nest.multiply(nest.allRows, &SumLoop::length), 1, [&](Size row) {
                nest.repeat(nest.linearize(nest.columns, &SumLoop::begin),
                            nest.multiply(nest.columns, &SumLoop::length),
                            nest.plan.numLanes,
                            [&](Size column) { combine(row, column); });
              });
}

void SumStore::runEpilogue() {
  SmallVector<Value> windows;
  SmallVector<AffineMap> maps;
  for (auto &[output, order] : outputs) {
    windows.push_back(createWindow(b, output,
                                   nest.collect(order, &SumLoop::begin),
                                   nest.collect(order, &SumLoop::length)));
    maps.push_back(AffineMap::getMultiDimMapWithTargets(nest.parallel.size(),
                                                        order, b.getContext()));
  }
  auto unmoved = nest.keepLoops();
  createNest(b, {}, windows, maps, {}, [&](const Shape &indices, ValueRange) {
    for (unsigned loop : nest.summed)
      nest.loops[loop].position = 0;
    for (auto [loop, index] : llvm::zip(nest.loops, indices))
      loop.position =
          loop.length.is(1) ? loop.begin : math.add(index, loop.begin);
    Size row = nest.linearize(nest.allRows, &SumLoop::position);
    Value offset =
        locate(row, nest.linearize(nest.columns, &SumLoop::position));
    BodyCloner body(b, nest.kernel, nest.getPoint());
    body.bind(nest.kernel.getProductSum(),
              memref::LoadOp::create(b, memory, offset));
    return body.getYielded();
  });
}

void tazza::emitEpilogue(BlockedNest &nest, Value sums, LaneMask mask) {
  Vectorizer body = nest.at(nest.columns.back(), getNumLanes(sums), mask);
  body.bind(nest.kernel.getProductSum(), Lanes::varying(sums));
  for (OpOperand &output : nest.kernel.getDpsInitsMutable())
    body.store(
        body.emitAlone(nest.kernel.getMatchingYieldValue(&output)->get()),
        output);
}

Value tazza::findSpecialLanes(ImplicitLocOpBuilder &b, Value lanes) {
  Value zeros = arith::SubFOp::create(b, lanes, lanes);
  return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, zeros, zeros);
}

Size tazza::hasSpecialLane(ImplicitLocOpBuilder &b, Value lanes) {
  return Value(vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                           findSpecialLanes(b, lanes)));
}
