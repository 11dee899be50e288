//===- UnmaskStores.cpp - Avoids a miscompile in LLVM 22 ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/UnmaskStores.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

/// Stores each run of lanes that are on, in pieces of powers of two.
static void unmask(llvm::IntrinsicInst &store, llvm::Constant &mask) {
  llvm::Value *data = store.getArgOperand(0), *address = store.getArgOperand(1);
  auto *type = llvm::cast<llvm::FixedVectorType>(data->getType());
  auto isOn = [&](unsigned lane) {
    return lane < type->getNumElements() &&
           mask.getAggregateElement(lane)->isOneValue();
  };

  llvm::IRBuilder<> builder(&store);
  for (unsigned lane = 0; lane < type->getNumElements();) {
    unsigned run = 0;
    while (isOn(lane + run))
      ++run;
    if (run == 0) {
      ++lane;
      continue;
    }
    unsigned count = llvm::bit_floor(run);
    llvm::Value *piece = builder.CreateShuffleVector(
        data, llvm::createSequentialMask(lane, count, 0));
    builder.CreateAlignedStore(
        piece,
        builder.CreateConstGEP1_64(type->getElementType(), address, lane),
        llvm::Align(1));
    lane += count;
  }
  store.eraseFromParent();
}

void mlir::tazza::unmaskStores(llvm::Function &function) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *store = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store ||
        !store->getArgOperand(0)->getType()->isIntOrIntVectorTy())
      continue;
    if (auto *mask = llvm::dyn_cast<llvm::Constant>(store->getArgOperand(2)))
      unmask(*store, *mask);
  }
}
