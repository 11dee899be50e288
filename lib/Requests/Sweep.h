//===- Sweep.h - One pass of derivatives over some ops ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_SWEEP_H
#define TAZZA_REQUESTS_SWEEP_H

#include "Requests/Activity.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tazza {

/// Reports that answering `request` takes too many ops.
LogicalResult refuseSize(Operation *request);

/// What all the sweeps that answer one request share.
struct Derivation {
  Derivation(Operation *request, OpCounter &counter)
      : request(request), counter(counter),
        builder(request->getLoc(), request, &counter), composer(builder) {}

  LogicalResult checkProgress() const;
  /// Readies a span for sweeps. Values that its ops made may be replaced.
  LogicalResult expand(Span span, ValueRange variables, Direction direction);

  Operation *request;
  OpCounter &counter;
  ImplicitLocOpBuilder builder;
  Composer composer;
  /// Whether what is built now runs in each step of a backward loop.
  bool isInBackwardLoop = false;
};

/// Passes derivatives through the ops between some variables and outputs, and
/// builds them where the derivation's builder stands. An op with regions takes
/// a further sweep for each. Null stands for zero throughout.
class Sweep {
public:
  Sweep(Derivation &derivation, Span span, ValueRange variables,
        ValueRange outputs);

  LogicalResult pushForward();
  LogicalResult pullBack();

  Derivation &getDerivation() const { return derivation; }
  Composer &getComposer() const { return derivation.composer; }
  bool isActive(Value value) const { return activity.isActive(value); }
  SmallVector<Value> filterActive(ValueRange values) const;
  /// Those of the values whose derivative so far is not zero.
  SmallVector<Value> filterSeeded(ValueRange values) const;

  /// The derivative so far.
  Value get(Value value) const;
  SmallVector<Value> getAll(ValueRange values) const;
  Value getOrZeros(Value value) const;
  void set(Value value, Value derivative);
  void add(Value value, Value derivative);

  /// Replaces an op of the span. Its results can still be asked about.
  void replace(Operation *op, ValueRange values);

private:
  LogicalResult pushThrough(Operation *op, bool canReplace);
  LogicalResult pullThrough(Operation *op);
  bool moveSeedsAheadOf(Operation *op);

  Derivation &derivation;
  Block *block;
  SmallVector<Value> variables;
  Activity activity;
  SmallVector<Operation *> activeOps;
  DenseMap<Value, Value> derivatives;
  IRMapping replacements;
  SmallVector<OwningOpRef<Operation *>> replaced;
};

/// Pulls the cotangents of `outputs` back through a span, and adds to `totals`,
/// which holds one for each variable.
LogicalResult pullThroughSpan(Derivation &derivation, Span span,
                              ValueRange variables, ValueRange outputs,
                              ArrayRef<Value> cotangents,
                              MutableArrayRef<Value> totals);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_SWEEP_H
