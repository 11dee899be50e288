//===- WidenNibbles.cpp - Masks bytes once they are widened ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/WidenNibbles.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Local.h"

/// The bytes, extended to `type`. Null unless they are a few steps from a load.
static llvm::Value *extendEarly(llvm::IRBuilder<> &builder, llvm::Value *bytes,
                                llvm::Type *type, int depth = 2) {
  if (llvm::isa<llvm::LoadInst>(bytes))
    return builder.CreateZExt(bytes, type);
  auto *step = llvm::dyn_cast<llvm::BinaryOperator>(bytes);
  if (!step || depth == 0 || !llvm::isa<llvm::Constant>(step->getOperand(1)) ||
      (step->getOpcode() != llvm::Instruction::And &&
       step->getOpcode() != llvm::Instruction::LShr))
    return nullptr;
  llvm::Value *wide =
      extendEarly(builder, step->getOperand(0), type, depth - 1);
  return wide ? builder.CreateBinOp(
                    step->getOpcode(), wide,
                    builder.CreateZExt(step->getOperand(1), type))
              : nullptr;
}

void mlir::tazza::widenNibbles(llvm::Function &function) {
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::Instruction &conversion : llvm::instructions(function)) {
    llvm::Type *type = conversion.getType();
    if (!llvm::isa<llvm::UIToFPInst, llvm::ZExtInst>(conversion) ||
        !type->isVectorTy() || type->getScalarSizeInBits() != 32)
      continue;
    llvm::Value *bytes = conversion.getOperand(0);
    llvm::IRBuilder<> builder(&conversion);
    if (bytes->getType()->getScalarSizeInBits() != 8 ||
        llvm::isa<llvm::LoadInst>(bytes))
      continue;
    if (llvm::Value *wide = extendEarly(
            builder, bytes, bytes->getType()->getWithNewBitWidth(32))) {
      conversion.replaceAllUsesWith(
          type->isFPOrFPVectorTy() ? builder.CreateSIToFP(wide, type) : wide);
      replaced.emplace_back(&conversion);
    }
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructions(replaced);
}
