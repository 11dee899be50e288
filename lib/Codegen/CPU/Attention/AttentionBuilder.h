//===- AttentionBuilder.h - What attention's emitters share -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_ATTENTION_ATTENTIONBUILDER_H
#define TAZZA_CODEGEN_CPU_ATTENTION_ATTENTIONBUILDER_H

#include "Codegen/CPU/Emit/LoopBuilder.h"
#include "Codegen/Math/Expr.h"

namespace mlir::tazza {

/// Each builds the loops that take the kernel's place.
void emitAttentionByPanel(AttentionKernelOp kernel,
                          AttentionScheduleAttr schedule);
void emitAttentionByQuery(AttentionKernelOp kernel,
                          AttentionScheduleAttr schedule);
void emitAttentionGradient(AttentionKernelOp kernel,
                           AttentionScheduleAttr schedule);

/// Unlike `ArithBuilder`, it takes vectors.
struct FloatBuilder {
  Value add(Value x, Value y) { return arith::AddFOp::create(b, x, y); }
  Value sub(Value x, Value y) { return arith::SubFOp::create(b, x, y); }
  Value mul(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value select(Value condition, Value x, Value y) {
    return arith::SelectOp::create(b, condition, x, y);
  }

  ImplicitLocOpBuilder &b;
};

/// The sizes, memory and arithmetic of an attention kernel. A *plane* is one
/// head of one sample.
class AttentionBuilder : public LoopBuilder {
protected:
  /// Somewhere in a buffer of rank 1, or without one, in the task's scratch.
  struct Place {
    Value memory;
    Size offset = 0;
  };

  AttentionBuilder(AttentionKernelOp kernel, AttentionScheduleAttr schedule);

  //===-- Memory ----------------------------------------------------------===//

  Place getStart(Value buffer);
  /// Sets aside so many elements for each task, ahead of `forEachUnit`.
  Place reserve(Size count);
  void forEachUnit(Size numUnits, function_ref<void(Size)> body);
  Place advance(Place place, Size distance);
  Place advance(Place place, Size numRows, Size stride) {
    return advance(place, math.mul(numRows, stride));
  }
  /// The same place, in a buffer that is named.
  Place resolve(Place place);

  Value loadScalar(Place place);
  void storeScalar(Value scalar, Place place);
  Value load(Place place, int64_t length, LaneMask mask = {});
  void store(Value vector, Place place, LaneMask mask = {});
  /// `count` is a multiple of the lanes.
  void fill(Place place, Size count, double number);
  /// Copies `count` elements times `factor`, and zeros up to a whole vector.
  void copyScaled(Place from, Place to, Size count, double factor);

  /// Runs through `count` elements, of which only the last vector has a mask.
  Values forEachVector(Size count, ValueRange carried,
                       function_ref<Values(Size, LaneMask, ValueRange)> body);
  void forEachVector(Size count, function_ref<void(Size, LaneMask)> body);
  Size roundUp(Size size, int64_t multiple) {
    return math.mul(math.ceilDiv(size, multiple), multiple);
  }

  //===-- Arithmetic ------------------------------------------------------===//

  Value splat(double number, int64_t length);
  Value mulAdd(Value lhs, Value rhs, Value sum);
  /// It ignores a NaN in `term`, which reaches the weights anyway.
  Value takeGreater(Value greatest, Value term);
  /// exp(score - shift), for a shift that is no less.
  Value getPower(Value score, Value shift);
  /// What makes weights of powers that add up to `total`.
  Value getFactor(Value total);
  /// Combines the vector's parts of `length` lanes.
  Value fold(Value vector, int64_t length,
             function_ref<Value(Value, Value)> combine);
  Size holdsNonFinite(Place place, Size count);

  //===-- Masks -----------------------------------------------------------===//
  // A pair's *mark* is its bias, or else the bits that say that it is hidden.

  Value evaluateMarks(Size plane, Size query, const Lanes &keys, int64_t length,
                      LaneMask mask = {});
  Value hideUnless(Value condition, Value marks);
  /// An integer for each mark, which is zero if the pair is hidden.
  Value getVisibility(Value marks);
  Value isVisible(Value marks);
  Size isAnyBitSet(Value vector);
  Value applyMarks(Value products, Value marks);

  AttentionKernelOp kernel;
  AttentionScheduleAttr schedule;
  int64_t numLanes;
  LaneBuilder lanes;
  FloatBuilder floats;
  FloatType dtype;
  double scale;
  /// As a first shift, this takes scores that are all -inf to zeros.
  double lowest;
  /// Whether the kernel's body yields anything.
  bool hasMasks;

  /// The sizes ahead of the queries, and their product.
  Shape planeShape;
  Size numPlanes, numKeyPlanes, groupSize;
  Size numQueries, numKeys, keyWidth, valueWidth;
  Place q, k, v;

private:
  Value getHiddenMarks(int64_t length);
  Value getBits(Value vector);

  expansion::Emitter functions;
  Size scratchSize = 0;
  Place scratch;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_ATTENTION_ATTENTIONBUILDER_H
