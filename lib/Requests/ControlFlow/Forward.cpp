//===- Forward.cpp - Tangents of branches and loops -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Requests/ControlFlow/RegionEdits.h"
#include "Requests/ControlFlow/RegionRules.h"

using namespace mlir;
using namespace mlir::tazza;

/// The positions of the values that are active.
static SmallVector<unsigned>
findActivePositions(const Sweep &sweep, ValueRange values, unsigned first = 0) {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(first, values.size()),
      [&](unsigned position) { return sweep.isActive(values[position]); });
}

LogicalResult tazza::pushThroughBodies(Sweep &sweep, Operation *op,
                                       bool canReplace) {
  ImplicitLocOpBuilder &b = sweep.getDerivation().builder;
  unsigned numCarries = getCarries(op).size(), numResults = op->getNumResults();
  SmallVector<unsigned> carried = findActivePositions(sweep, getCarries(op));
  SmallVector<unsigned> given =
      findActivePositions(sweep, op->getResults(), numCarries);
  SmallVector<Value> initTangents = llvm::map_to_vector(
      carried, [&](unsigned i) { return sweep.getOrZeros(getInits(op)[i]); });
  SmallVector<Value> variables = sweep.filterSeeded(getCaptures(op));
  SmallVector<Value> tangents = sweep.getAll(variables);

  IRMapping unused;
  Operation *draft = canReplace ? op : cloneQuietly(b, *op, unused);
  if (auto loop = dyn_cast<ForiLoopOp>(draft)) {
    SmallVector<Value> sequences(loop.getSequences()), rows(loop.getRows());
    for (auto [sequence, row] : llvm::zip_equal(sequences, rows)) {
      if (Value tangent = sweep.get(sequence)) {
        variables.push_back(row);
        tangents.push_back(addSequence(loop, tangent, row.getType()));
      }
    }
  }
  SmallVector<BlockArgument> carriedTangents;
  for (auto [position, init] : llvm::zip_equal(carried, initTangents)) {
    Value carry = getCarries(draft)[position];
    carriedTangents.push_back(addCarry(draft, init, carry.getType()));
    variables.push_back(carry);
    tangents.push_back(carriedTangents.back());
  }
  // The new carries come ahead of the other results.
  auto shift = [&](unsigned position) -> unsigned {
    return position < numCarries ? position : position + carried.size();
  };

  for (Region &body : getBodies(draft)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(&body.front().back());
    SmallVector<Value> outputs;
    for (unsigned position : llvm::concat<unsigned>(carried, given))
      outputs.push_back(getYielded(body)[shift(position)]);
    Sweep inner(sweep.getDerivation(), Span::of(body.front()), variables,
                outputs);
    for (auto [variable, tangent] : llvm::zip_equal(variables, tangents))
      inner.set(variable, tangent);
    if (failed(inner.pushForward()))
      return failure();
    for (auto [carry, next] : llvm::zip(carriedTangents, outputs))
      getNextCarry(carry).set(inner.getOrZeros(next));
    for (Value output : ArrayRef(outputs).drop_front(carried.size()))
      addYielded(body, inner.getOrZeros(output));
  }

  SmallVector<Type> types(op->getResultTypes());
  for (auto [number, position] : llvm::enumerate(carried))
    types.insert(types.begin() + numCarries + number,
                 op->getResult(position).getType());
  for (unsigned position : given)
    types.push_back(op->getResult(position).getType());
  Operation *extended = rebuild(b, draft, types);

  SmallVector<Value> results(op->getResults());
  if (canReplace)
    sweep.replace(op, llvm::map_to_vector(
                          llvm::seq(numResults), [&](unsigned i) -> Value {
                            return extended->getResult(shift(i));
                          }));
  else
    draft->erase();
  for (auto [number, position] : llvm::enumerate(carried))
    sweep.set(results[position], extended->getResult(numCarries + number));
  for (auto [position, tangent] :
       llvm::zip_equal(given, extended->getResults().take_back(given.size())))
    sweep.set(results[position], tangent);
  return success();
}
