//===- Reductions.cpp - A thread's part in a kernel's totals --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/GPU/Emit/Reductions.h"

#include "Dispatch/Buffers.h"

namespace mlir::tazza::simt {

/// With the roundings within a step and between threads, this keeps within the
/// 33 that the contract's 2e-6 allows.
static constexpr int64_t kMaxNarrowSteps = 8;

Reductions::Reductions(linalg::LinalgOp kernel, Size numSteps) {
  bool isShort = numSteps.getConstant().value_or(INT64_MAX) <= kMaxNarrowSteps;
  for (OpOperand &output : kernel.getDpsInitsMutable()) {
    Operation *combiner = getCombiner(kernel, output);
    needs.push_back(combiner ? combiner->getOperand(1)
                             : kernel.getMatchingYieldValue(&output)->get());
    if (!combiner)
      continue;
    Value identity = findFill(output.get()).value();
    Type type = identity.getType();
    if (!isShort && isa<arith::AddFOp>(combiner))
      type = getTotalType(type);
    all.push_back({&output, combiner, identity, type});
  }
}

Values Reductions::getIdentities(ImplicitLocOpBuilder &b,
                                 int64_t numResults) const {
  Values identities;
  for (const Reduction &reduction : all)
    identities.append(numResults,
                      convert(b, reduction.identity, reduction.totalType));
  return identities;
}

Value Reductions::combine(ImplicitLocOpBuilder &b, size_t which, Value lhs,
                          Value rhs) const {
  return clone(b, all[which].combiner, lhs.getType(), {lhs, rhs})->getResult(0);
}

Value Reductions::combineAll(ImplicitLocOpBuilder &b, size_t which,
                             ArrayRef<Value> terms) const {
  if (terms.size() == 1)
    return terms.front();
  Value front = combineAll(b, which, terms.take_front(terms.size() / 2));
  Value back = combineAll(b, which, terms.drop_front(terms.size() / 2));
  return combine(b, which, front, back);
}

Values Reductions::addStep(ImplicitLocOpBuilder &b,
                           MutableArrayRef<Chunk> chunks, Values totals) const {
  for (auto [which, reduction] : llvm::enumerate(all)) {
    size_t numResults = totals.size() / all.size();
    SmallVector<Values> terms(numResults);
    for (Chunk &chunk : chunks)
      for (auto [lane, term] : llvm::enumerate(chunk.evaluateTerms(
               reduction.combiner->getOperand(1), reduction.identity)))
        terms[lane % numResults].push_back(term);
    for (auto [result, some] : llvm::enumerate(terms)) {
      Value &total = totals[which * numResults + result];
      Value step = combineAll(b, which, some);
      total = combine(b, which, total, convert(b, step, reduction.totalType));
    }
  }
  return totals;
}

Values Reductions::combineOver(ImplicitLocOpBuilder &b, Team &team,
                               Values totals) const {
  if (all.empty())
    return totals;
  return team.reduce(std::move(totals),
                     [&](size_t which, Value lhs, Value rhs) {
                       return combine(b, which, lhs, rhs);
                     });
}

} // namespace mlir::tazza::simt
