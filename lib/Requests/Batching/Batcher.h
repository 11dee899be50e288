//===- Batcher.h - Builds a program anew, on batches ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_BATCHING_BATCHER_H
#define TAZZA_REQUESTS_BATCHING_BATCHER_H

#include "Requests/Batching/Batch.h"
#include "Requests/Batching/Variance.h"

namespace mlir::tazza {

/// Builds, for each op of a `tazza.vmap`, what runs it on all rows. The ops
/// themselves stay as they are, so a region can be built more than once.
class Batcher : public Batch {
public:
  Batcher(const Batch &batch, const Variance &variance,
          const OpCounter &counter)
      : Batch(batch), variance(variance), counter(counter) {}

  void bindBatch(Value source, Value batch);
  void run(Block &block);
  /// The batch of a value, which is repeated if all rows share it.
  Value getBatch(Value source) const;
  /// What stands for a value that does not vary.
  Value getShared(Value source) const { return lookUp(source).value; }

private:
  using Values = SmallVector<Value>;
  /// What stands for a value: its batch, or the one value that all rows share.
  struct Binding {
    Value value;
    bool isBatch;
  };

  Binding lookUp(Value source) const;
  bool isBatch(Value source) const { return lookUp(source).isBatch; }
  /// Those of `values` whose rank is above their source's are batches.
  void bind(ValueRange sources, ValueRange values);
  Values getBatches(ValueRange sources) const;
  /// A batch where the model at the same place varies, and else shared.
  Values getLike(ValueRange sources, ValueRange models) const;
  SmallVector<Type> getTypesLike(ValueRange models) const;

  /// A copy of `op` that reads what stands for each value that is shared.
  Operation *copy(Operation *op, ArrayRef<Value> used) const;
  bool applyRule(Operation *op, ArrayRef<Value> used);
  void runRowByRow(ArrayRef<Operation *> ops);
  void makeWaitingChecks() { check(std::exchange(waiting, {})); }
  void visit(Operation *op);

  /// Gives `region` a block that takes `types`, and yields what `body` builds.
  void fill(Region &region, TypeRange types,
            function_ref<Values(ValueRange)> body) const;
  Values choose(Value condition, TypeRange types, function_ref<Values()> onTrue,
                function_ref<Values()> onFalse) const;

  /// How a region is kept from doing harm in rows that should not run it.
  enum class Idling : uint8_t {
    /// They run it on their own values.
    Freely,
    /// So they do, but no derivative flows back through them.
    Held,
    /// They repeat a row that does run it, of which there must be one.
    Copying
  };
  /// Runs a region on `arguments`, for the rows that are `wanted`. Gives
  /// batches of what it yields, whose other rows are to be dropped.
  Values runWhere(Value wanted, Idling idling, Region &region,
                  ArrayRef<Binding> arguments = {}) const;
  Values chooseRows(Value conditions, ValueRange onTrue,
                    ValueRange onFalse) const;
  using Batch::chooseRows;

  Values branchByRow(CondOp op) const;
  Values repeatByRow(WhileLoopOp op) const;
  Values repeatByRow(ForiLoopOp op) const;
  /// These give nothing if the op has to run row by row.
  std::optional<Values> batchRegions(Operation *op);
  Values batchAlike(Operation *op);
  Values batchLoop(ForiLoopOp op);
  Values batchCustomRule(Operation *op, ValueRange outputs, ValueRange inputs);

  const Variance &variance;
  const OpCounter &counter;
  DenseMap<Value, Binding> bindings;
  /// Checks wait for the next loop, branch or print, to take one pass together.
  /// No other op on a batch minds an index out of range.
  SmallVector<RowCheck> waiting;
  /// The rows that are not idle. Null stands for all.
  Value active;
};

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_BATCHING_BATCHER_H
