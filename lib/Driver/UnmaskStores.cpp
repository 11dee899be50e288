//===- UnmaskStores.cpp - Avoids a miscompile in LLVM 22 ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/UnmaskStores.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

/// Stores each run of lanes that are on, in pieces of powers of two.
static void unmask(IntrinsicInst &store, Constant &mask) {
  Value *data = store.getArgOperand(0), *address = store.getArgOperand(1);
  auto *type = cast<FixedVectorType>(data->getType());
  auto isOn = [&](unsigned lane) {
    return lane < type->getNumElements() &&
           mask.getAggregateElement(lane)->isOneValue();
  };

  IRBuilder<> builder(&store);
  for (unsigned lane = 0; lane < type->getNumElements();) {
    unsigned run = 0;
    while (isOn(lane + run))
      ++run;
    if (run == 0) {
      ++lane;
      continue;
    }
    unsigned count = bit_floor(run);
    Value *piece =
        builder.CreateShuffleVector(data, createSequentialMask(lane, count, 0));
    builder.CreateAlignedStore(
        piece,
        builder.CreateConstGEP1_64(type->getElementType(), address, lane),
        Align(1));
    lane += count;
  }
  store.eraseFromParent();
}

void mlir::tazza::unmaskStores(llvm::Function &function) {
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    auto *store = dyn_cast<IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != Intrinsic::masked_store ||
        !store->getArgOperand(0)->getType()->isIntOrIntVectorTy())
      continue;
    if (auto *mask = dyn_cast<Constant>(store->getArgOperand(2)))
      unmask(*store, *mask);
  }
}
