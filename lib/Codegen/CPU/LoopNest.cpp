//===- LoopNest.cpp - The loops and tasks of a schedule -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/LoopNest.h"

using namespace mlir;
using namespace mlir::tazza;

LoopNest::LoopNest(linalg::LinalgOp kernel, CPUScheduleAttr schedule)
    : LoopBuilder(kernel), kernel(kernel), numSteps(schedule.getLanes()),
      taskSize(schedule.getTaskSize()) {
  Shape extents = getExtents(kernel);
  SmallVector<utils::IteratorType> iterators = kernel.getIteratorTypesArray();
  auto scan = dyn_cast<ScanKernelOp>(*kernel);
  auto makeLoop = [&](Attribute dims) {
    Loop loop;
    loop.dims = extractFromIntegerArrayAttr<int64_t>(dims);
    loop.extent = 1;
    for (int64_t dim : loop.dims) {
      loop.extent = math.mul(loop.extent, extents[dim]);
      loop.isParallel = iterators[dim] == utils::IteratorType::parallel;
    }
    loop.isReversed = scan && scan.getReverse() && !loop.isParallel;
    loop.tileSize = loop.length = loop.extent;
    return loop;
  };
  loops = llvm::map_to_vector<4>(schedule.getLoops(), makeLoop);
  packed = makeLoop(schedule.getPacked());
  numPacked = packed.extent.getStatic();

  for (OpOperand &operand : kernel->getOpOperands())
    if (kernel.isDpsInit(&operand) ||
        kernel.payloadUsesValueFromOperand(&operand))
      flatten(operand.get(), kernel.isDpsInput(&operand));
}

SmallVector<LoopNest::Loop *>
LoopNest::select(function_ref<bool(const Loop &)> keep) {
  return llvm::filter_to_vector(llvm::make_pointer_range(loops),
                                [&](Loop *loop) { return keep(*loop); });
}

Size LoopNest::getProduct(ArrayRef<Loop *> some, Size Loop::*member) {
  Size product = 1;
  for (Loop *loop : some)
    product = math.mul(product, loop->*member);
  return product;
}

Size LoopNest::tile(ArrayRef<Loop *> some, Size budget) {
  for (Loop *loop : llvm::reverse(some)) {
    // Tiles are evened out, so that the last is not a scrap.
    Size extent = math.max(loop->extent, 1);
    budget = math.max(budget, 1);
    Size size = math.ceilDiv(extent, math.ceilDiv(extent, budget));
    if (isVectorLoop(*loop))
      size = math.mul(math.ceilDiv(size, numSteps), numSteps);
    loop->tileSize = size;
    loop->numTiles = math.ceilDiv(loop->extent, size);
    budget = math.div(budget, extent);
  }
  return budget;
}

void LoopNest::enterTile(ArrayRef<Loop *> some, Size index) {
  Shape counts =
      llvm::map_to_vector<4>(some, [](Loop *loop) { return loop->numTiles; });
  for (auto [loop, number] :
       llvm::zip_equal(some, math.delinearize(index, counts))) {
    if (loop->numTiles.is(1)) {
      loop->begin = 0;
      loop->length = loop->extent;
      continue;
    }
    loop->begin = math.mul(number, loop->tileSize);
    loop->length =
        SizeBuilder().rem(loop->extent, loop->tileSize).is(0)
            ? loop->tileSize
            : math.min(loop->tileSize, math.sub(loop->extent, loop->begin));
  }
}

void LoopNest::forEachStep(ArrayRef<Loop *> some, function_ref<void()> body) {
  if (some.empty())
    return body();
  Loop &loop = *some.front();
  repeat(loop.begin, loop.length, 1, [&](Size position) {
    loop.position = position;
    forEachStep(some.drop_front(), body);
  });
}

Value LoopNest::getTailMask(Size numActiveSteps) {
  Lanes steps = Lanes::affine(math.materialize(0),
                              getGridOffsets(numSteps, 1, numPacked, 0));
  return LaneBuilder(b, getNumLanes())
      .compare(arith::CmpIPredicate::slt, steps,
               Lanes::uniform(math.materialize(numActiveSteps)));
}

LoopNest::Values
LoopNest::forEachVector(Size begin, Size length, ValueRange carried,
                        function_ref<Values(Value, ValueRange)> body) {
  // Every range starts on a whole vector, so only the loop's end has a tail.
  Loop &loop = getVectorLoop();
  Size knownTail = SizeBuilder().rem(loop.extent, numSteps);
  Size tail = knownTail.is(0) ? knownTail : math.rem(length, numSteps);
  Size whole = math.sub(length, tail);
  Values results = repeat(begin, whole, numSteps, carried,
                          [&](Size position, ValueRange values) {
                            loop.position = position;
                            return body(Value(), values);
                          });
  if (tail.is(0))
    return results;

  loop.position = math.add(begin, whole);
  Value mask = getTailMask(knownTail.isKnown() ? knownTail : tail);
  if (tail.getConstant())
    return body(mask, results);

  auto ifOp = scf::IfOp::create(b, ValueRange(results).getTypes(),
                                math.less(0, tail).getValue(),
                                /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(ifOp.thenBlock());
  scf::YieldOp::create(b, body(mask, results));
  b.setInsertionPointToStart(ifOp.elseBlock());
  scf::YieldOp::create(b, results);
  return ifOp.getResults();
}

void LoopNest::forEachVector(function_ref<void(Value)> body) {
  Loop &loop = getVectorLoop();
  forEachVector(loop.begin, loop.length, {}, [&](Value mask, ValueRange) {
    body(mask);
    return Values();
  });
}

Vectorizer LoopNest::at(Value mask, int64_t steps, int64_t packedSteps) {
  // In a collapsed loop the innermost dimension takes the whole position, and
  // runs past its size. The schedule has made sure that this is equivalent.
  SmallVector<Lanes, 4> indices(kernel.getNumLoops(),
                                Lanes::uniform(math.materialize(0)));
  auto place = [&](const Loop &loop, int64_t major, int64_t minor) {
    if (loop.dims.empty())
      return;
    Size index = loop.position;
    if (loop.isReversed) {
      index = math.sub(math.sub(loop.extent, 1), index);
      major = -major;
    }
    indices[loop.dims.back()] =
        Lanes::affine(math.materialize(index),
                      getGridOffsets(steps, major, packedSteps, minor));
  };
  for (const Loop &loop : loops)
    place(loop, isVectorLoop(loop), 0);
  place(packed, 0, 1);
  return Vectorizer(b, kernel, buffers, indices, steps * packedSteps, mask);
}
