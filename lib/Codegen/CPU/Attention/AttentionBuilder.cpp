//===- AttentionBuilder.cpp - What attention's emitters share -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Attention/AttentionBuilder.h"

#include "Codegen/Math/Functions.h"
#include "Dispatch/Buffers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tazza;

AttentionBuilder::AttentionBuilder(AttentionKernelOp kernel,
                                   AttentionScheduleAttr schedule)
    : LoopBuilder(kernel), kernel(kernel), schedule(schedule),
      numLanes(schedule.getLanes()), lanes(b, numLanes), floats{b},
      dtype(cast<FloatType>(getDType(kernel.getInputs().front()))),
      scale(kernel.getScale().convertToDouble()),
      lowest(-APFloat::getLargest(dtype.getFloatSemantics()).convertToDouble()),
      hasMasks(kernel.getBias() || kernel.getMask()),
      functions(kernel, {.hasFMA = schedule.getFma()}) {
  ValueRange inputs = kernel.getInputs();
  planeShape = getBufferShape(inputs[AttentionKernelOp::Q]);
  keyWidth = planeShape.pop_back_val();
  numQueries = planeShape.pop_back_val();
  Shape values = getBufferShape(inputs[AttentionKernelOp::V]);
  valueWidth = values.pop_back_val();
  numKeys = values.pop_back_val();
  numPlanes = math.product(planeShape);
  numKeyPlanes = math.product(values);
  groupSize = values.empty() || values.back() == planeShape.back()
                  ? Size(1)
                  : math.div(planeShape.back(), math.max(values.back(), 1));
  q = getStart(inputs[AttentionKernelOp::Q]);
  k = getStart(inputs[AttentionKernelOp::K]);
  v = getStart(inputs[AttentionKernelOp::V]);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

AttentionBuilder::Place AttentionBuilder::getStart(Value buffer) {
  flatten(buffer, /*isInput=*/false);
  const FlatBuffer &flat = buffers.at(buffer);
  return {flat.memory, flat.offset};
}

AttentionBuilder::Place AttentionBuilder::reserve(Size count) {
  Place place{{}, scratchSize};
  int64_t lineLength = kCacheLineBytes * CHAR_BIT / dtype.getWidth();
  scratchSize = math.add(scratchSize, roundUp(count, lineLength));
  return place;
}

void AttentionBuilder::forEachUnit(Size numUnits,
                                   function_ref<void(Size)> body) {
  if (numUnits.is(0))
    return;
  Size numTasks = countCostlyTasks(numUnits);
  Value memory = allocateBuffer(b, math.mul(numTasks, scratchSize), dtype);
  forEachTask(numTasks, [&](Size task) {
    scratch = {memory, math.mul(task, scratchSize)};
    Span share = getShare(numUnits, numTasks, task);
    repeat(share.begin, share.length, 1, body);
  });
}

AttentionBuilder::Place AttentionBuilder::advance(Place place, Size distance) {
  return {place.memory, math.add(place.offset, distance)};
}

AttentionBuilder::Place AttentionBuilder::resolve(Place place) {
  return place.memory ? place : advance(scratch, place.offset);
}

Value AttentionBuilder::loadScalar(Place place) {
  auto [memory, offset] = resolve(place);
  return memref::LoadOp::create(b, memory, math.materialize(offset));
}

void AttentionBuilder::storeScalar(Value scalar, Place place) {
  auto [memory, offset] = resolve(place);
  memref::StoreOp::create(b, scalar, memory, math.materialize(offset));
}

Value AttentionBuilder::load(Place place, int64_t length, LaneMask mask) {
  auto [memory, offset] = resolve(place);
  LaneBuilder wide(b, length);
  return wide.toVector(wide.load(memory, wide.count(offset), mask));
}

void AttentionBuilder::store(Value vector, Place place, LaneMask mask) {
  auto [memory, offset] = resolve(place);
  LaneBuilder wide(b, getNumLanes(vector));
  wide.store(vector, memory, wide.count(offset), mask);
}

void AttentionBuilder::fill(Place place, Size count, double number) {
  repeat(0, count, numLanes,
         [&](Size at) { store(splat(number, numLanes), advance(place, at)); });
}

void AttentionBuilder::copyScaled(Place from, Place to, Size count,
                                  double factor) {
  forEachVector(count, [&](Size at, LaneMask mask) {
    Value elements = load(advance(from, at), numLanes, mask);
    if (factor != 1)
      elements = floats.mul(elements, splat(factor, numLanes));
    if (mask.value && !std::isfinite(static_cast<float>(factor)))
      elements = floats.select(mask.value, elements, splat(0, numLanes));
    store(elements, advance(to, at));
  });
}

AttentionBuilder::Values AttentionBuilder::forEachVector(
    Size count, ValueRange carried,
    function_ref<Values(Size, LaneMask, ValueRange)> body) {
  Size rest = math.rem(count, numLanes), whole = math.sub(count, rest);
  Values values =
      repeat(0, whole, numLanes, carried,
             [&](Size at, ValueRange values) { return body(at, {}, values); });
  return choose(
      math.less(0, rest),
      [&] { return body(whole, lanes.getPrefixMask(rest), values); },
      [&] { return values; });
}

void AttentionBuilder::forEachVector(Size count,
                                     function_ref<void(Size, LaneMask)> body) {
  forEachVector(count, {}, [&](Size at, LaneMask mask, ValueRange) {
    body(at, mask);
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value AttentionBuilder::splat(double number, int64_t length) {
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(length, dtype),
                                Attribute(b.getFloatAttr(dtype, number))));
}

Value AttentionBuilder::mulAdd(Value lhs, Value rhs, Value sum) {
  if (schedule.getFma())
    return math::FmaOp::create(b, lhs, rhs, sum);
  return floats.add(sum, floats.mul(lhs, rhs));
}

Value AttentionBuilder::takeGreater(Value greatest, Value term) {
  Value isGreater =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, term, greatest);
  return floats.select(isGreater, term, greatest);
}

Value AttentionBuilder::getPower(Value score, Value shift) {
  Value difference = floats.sub(score, shift);
  functions.builder.restoreInsertionPoint(b.saveInsertionPoint());
  return expansion::expOfNonPositive({functions, difference}).getValue();
}

Value AttentionBuilder::getFactor(Value total) {
  int64_t length = getNumLanes(total);
  Value one = splat(1, length);
  Value isEmpty = kernel.getFill()
                      ? math.materializeCondition(math.equal(numKeys, 0))
                      : arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ,
                                              total, splat(0, length));
  return arith::DivFOp::create(b, one, floats.select(isEmpty, one, total));
}

Value AttentionBuilder::fold(Value vector, int64_t length,
                             function_ref<Value(Value, Value)> combine) {
  for (int64_t half = getNumLanes(vector) / 2; half >= length; half /= 2) {
    Value front = sliceLanes(b, vector, 0, half);
    vector = combine(front, sliceLanes(b, vector, half, half));
  }
  return vector;
}

Value AttentionBuilder::getBits(Value vector) {
  Type integer = b.getIntegerType(dtype.getWidth());
  return b.createOrFold<arith::BitcastOp>(
      VectorType::get(getNumLanes(vector), integer), vector);
}

Size AttentionBuilder::isAnyBitSet(Value vector) {
  Value bits =
      vector::ReductionOp::create(b, vector::CombiningKind::OR, vector);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(bits.getType()));
  return Value(arith::CmpIOp::create(b, arith::CmpIPredicate::ne, bits, zero));
}

Size AttentionBuilder::holdsNonFinite(Place place, Size count) {
  Value none = getBits(splat(0, numLanes));
  Values found =
      forEachVector(count, none, [&](Size at, LaneMask mask, ValueRange seen) {
        Value x = load(advance(place, at), numLanes, mask);
        return Values{
            arith::OrIOp::create(b, seen[0], getBits(floats.sub(x, x)))};
      });
  return isAnyBitSet(found[0]);
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

/// A literal kernel adds -inf like any other bias, so it takes a NaN for this.
Value AttentionBuilder::getHiddenMarks(int64_t length) {
  if (!kernel.getFill())
    return splat(-kInfinity, length);
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(
             VectorType::get(length, dtype),
             APFloat::getAllOnesValue(dtype.getFloatSemantics())));
}

Value AttentionBuilder::evaluateMarks(Size plane, Size query, const Lanes &keys,
                                      int64_t length, LaneMask mask) {
  Block *block = kernel.getBody();
  BlockVectorizer body(b, buffers, length, mask);
  Shape indices = math.delinearize(plane, planeShape);
  indices.push_back(query);
  for (auto [argument, index] : llvm::zip(block->getArguments(), indices))
    body.bind(argument, Lanes::uniform(math.materialize(index)));
  body.bind(block->getArguments().back(), keys);
  Value first = body.emitBlock(block);
  if (!kernel.getBias())
    return hideUnless(first, splat(0, length));
  if (!kernel.getMask())
    return first;
  // No NaN of the user's may pass for the one that hides.
  Value isNaN =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, first, first);
  Value bias = floats.select(isNaN, splat(std::nan(""), length), first);
  return hideUnless(body.getVector(kernel.getMask()), bias);
}

Value AttentionBuilder::hideUnless(Value condition, Value marks) {
  return floats.select(condition, marks, getHiddenMarks(getNumLanes(marks)));
}

Value AttentionBuilder::getVisibility(Value marks) {
  Value hidden = getBits(getHiddenMarks(getNumLanes(marks)));
  return arith::XOrIOp::create(b, getBits(marks), hidden);
}

Value AttentionBuilder::isVisible(Value marks) {
  Value hidden = getBits(getHiddenMarks(getNumLanes(marks)));
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, getBits(marks),
                               hidden);
}

Value AttentionBuilder::applyMarks(Value products, Value marks) {
  Value scores = kernel.getBias() ? floats.add(products, marks) : products;
  std::optional<APFloat> fill = kernel.getFill();
  if (fill && !kernel.getMask())
    return scores;
  Value otherwise =
      splat(fill ? fill->convertToDouble() : -kInfinity, getNumLanes(marks));
  return floats.select(isVisible(marks), scores, otherwise);
}
