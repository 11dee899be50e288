//===- SplitJoins.cpp - Bounds the parts of a concatenation ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Transforms/SplitJoins.h"

#include "tazza/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tazza;

static constexpr size_t kMaxParts = 256;
static constexpr size_t kGroupSize = 64;

static void groupParts(ConcatenateOp join) {
  ImplicitLocOpBuilder b(join.getLoc(), join);
  SmallVector<Value> groups;
  for (ValueRange rest = join.getInputs(); !rest.empty();) {
    ValueRange parts = rest.take_front(kGroupSize);
    rest = rest.drop_front(parts.size());
    groups.push_back(Composer(b).create<ConcatenateOp>(parts, join.getAxis()));
  }
  join.getInputsMutable().assign(groups);
}

void tazza::splitWideJoins(Operation *root) {
  root->walk([](ConcatenateOp join) {
    while (join.getInputs().size() > kMaxParts)
      groupParts(join);
  });
}
