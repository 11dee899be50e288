//===- Fences.cpp - Keeps LLVM from wrong merges --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/Fences.h"

#include "mlir/Support/LLVM.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace mlir;

void tazza::fenceFloatSelects(llvm::Function &function) {
  for (llvm::Instruction &select : llvm::instructions(function)) {
    if (!isa<llvm::SelectInst>(select) ||
        !select.getType()->isFPOrFPVectorTy() ||
        llvm::none_of(select.users(),
                      llvm::IsaPred<llvm::FCmpInst, llvm::SelectInst>))
      continue;
    llvm::Value *fenced = llvm::IRBuilder<>(select.getNextNode())
                              .CreateArithmeticFence(&select, select.getType());
    select.replaceUsesWithIf(
        fenced, [&](llvm::Use &use) { return use.getUser() != fenced; });
  }
}

void tazza::fenceCopiedSigns(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *copy = dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!copy || copy->getIntrinsicID() != llvm::Intrinsic::copysign ||
        isa<llvm::Constant>(copy->getArgOperand(1)))
      continue;
    copy->setArgOperand(1, llvm::IRBuilder<>(copy).CreateArithmeticFence(
                               copy->getArgOperand(1), copy->getType()));
  }
}

void tazza::fenceOddSlices(llvm::Function &function, unsigned vectorBits) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *slice = dyn_cast<llvm::ShuffleVectorInst>(&instruction);
    if (!slice || slice->isIdentityWithExtract())
      continue;
    auto *source = cast<llvm::FixedVectorType>(slice->getOperand(0)->getType());
    unsigned bits = slice->getType()->getPrimitiveSizeInBits();
    if (llvm::isPowerOf2_32(source->getNumElements()) || bits >= vectorBits ||
        !llvm::is_contained({128U, 256U}, bits))
      continue;
    llvm::IRBuilder<> builder(slice->getNextNode());
    auto uses = llvm::to_vector(llvm::make_pointer_range(slice->uses()));
    auto *floats = llvm::FixedVectorType::get(builder.getFloatTy(), bits / 32);
    llvm::Value *fenced =
        builder.CreateBitCast(builder.CreateArithmeticFence(
                                  builder.CreateBitCast(slice, floats), floats),
                              slice->getType());
    for (llvm::Use *use : uses)
      use->set(fenced);
  }
}
