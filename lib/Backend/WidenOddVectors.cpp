//===- WidenOddVectors.cpp - Keeps odd vectors in registers ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/WidenOddVectors.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

static unsigned countLanes(llvm::Value *vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

static llvm::Value *widen(llvm::Value *vector,
                          llvm::BasicBlock::iterator before) {
  unsigned count = countLanes(vector);
  return llvm::IRBuilder<>(before->getParent(), before)
      .CreateShuffleVector(vector,
                           llvm::createSequentialMask(
                               0, count, llvm::PowerOf2Ceil(count) - count));
}

static llvm::Value *narrow(llvm::Value *vector, unsigned count,
                           llvm::BasicBlock::iterator before) {
  return llvm::IRBuilder<>(before->getParent(), before)
      .CreateShuffleVector(vector, llvm::createSequentialMask(0, count, 0));
}

static llvm::SmallVector<llvm::Instruction *>
findOddVectors(llvm::Function &function) {
  llvm::SmallVector<llvm::Instruction *> found;
  for (llvm::Instruction &value : llvm::instructions(function))
    if (value.getType()->isVectorTy() &&
        !llvm::isPowerOf2_32(countLanes(&value)))
      found.push_back(&value);
  return found;
}

static void widenPhi(llvm::PHINode &phi) {
  unsigned count = countLanes(&phi);
  auto *type = llvm::FixedVectorType::get(phi.getType()->getScalarType(),
                                          llvm::PowerOf2Ceil(count));
  llvm::PHINode *wide =
      llvm::IRBuilder<>(&phi).CreatePHI(type, phi.getNumOperands());
  for (auto [value, block] :
       llvm::zip_equal(phi.incoming_values(), phi.blocks())) {
    int earlier = wide->getBasicBlockIndex(block);
    wide->addIncoming(earlier >= 0
                          ? wide->getIncomingValue(earlier)
                          : widen(value, block->getTerminator()->getIterator()),
                      block);
  }
  phi.replaceAllUsesWith(
      narrow(wide, count, phi.getParent()->getFirstInsertionPt()));
  phi.eraseFromParent();
}

void mlir::tazza::widenOddVectors(llvm::Function &function) {
  for (llvm::Instruction *value : findOddVectors(function))
    if (auto *phi = llvm::dyn_cast<llvm::PHINode>(value))
      widenPhi(*phi);

  for (llvm::Instruction *value : findOddVectors(function)) {
    llvm::Value *wide = nullptr;
    for (llvm::Use *use :
         llvm::to_vector(llvm::make_pointer_range(value->uses()))) {
      auto *user = llvm::cast<llvm::Instruction>(use->getUser());
      if (user->getParent() == value->getParent())
        continue;
      if (!wide)
        wide = widen(value, std::next(value->getIterator()));
      use->set(narrow(wide, countLanes(value), user->getIterator()));
    }
  }
}
