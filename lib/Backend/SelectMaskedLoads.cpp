//===- SelectMaskedLoads.cpp - Avoids a miscompile in LLVM 22 -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Backend/SelectMaskedLoads.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsX86.h"

static void loadByRegisters(llvm::IntrinsicInst &load) {
  llvm::Value *address = load.getArgOperand(0), *mask = load.getArgOperand(1);
  auto *type = llvm::cast<llvm::FixedVectorType>(load.getType());
  unsigned count = type->getNumElements(), bits = type->getScalarSizeInBits();
  bool isShort = count * bits <= 128;
  unsigned perRegister = (isShort ? 128 : 256) / bits;
  llvm::Intrinsic::ID instruction =
      bits == 32 ? isShort ? llvm::Intrinsic::x86_avx_maskload_ps
                           : llvm::Intrinsic::x86_avx_maskload_ps_256
      : isShort  ? llvm::Intrinsic::x86_avx_maskload_pd
                 : llvm::Intrinsic::x86_avx_maskload_pd_256;

  llvm::IRBuilder<> builder(&load);
  auto *signs =
      llvm::FixedVectorType::get(builder.getIntNTy(bits), perRegister);
  llvm::SmallVector<llvm::Value *> registers;
  for (unsigned first = 0; first < count; first += perRegister) {
    llvm::SmallVector<int> picks;
    for (unsigned lane : llvm::seq(first, first + perRegister))
      picks.push_back(static_cast<int>(std::min(lane, count)));
    llvm::Value *lanes = builder.CreateShuffleVector(
        mask, llvm::Constant::getNullValue(mask->getType()), picks);
    llvm::Value *start =
        builder.CreateConstGEP1_64(type->getElementType(), address, first);
    registers.push_back(builder.CreateIntrinsic(
        instruction, {}, {start, builder.CreateSExt(lanes, signs)}));
  }
  llvm::Value *loaded = builder.CreateShuffleVector(
      registers.size() > 1 ? llvm::concatenateVectors(builder, registers)
                           : registers.front(),
      llvm::createSequentialMask(0, count, 0));
  loaded = builder.CreateBitCast(loaded, type);
  auto *otherwise = llvm::dyn_cast<llvm::Constant>(load.getArgOperand(2));
  if (!otherwise || !otherwise->isNullValue())
    loaded = builder.CreateSelect(mask, loaded, load.getArgOperand(2));
  load.replaceAllUsesWith(loaded);
  load.eraseFromParent();
}

void mlir::tazza::selectMaskedLoads(llvm::Function &function) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *load = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (load && load->getIntrinsicID() == llvm::Intrinsic::masked_load &&
        llvm::is_contained({32U, 64U},
                           load->getType()->getScalarSizeInBits()) &&
        !llvm::isa<llvm::Constant, llvm::ICmpInst>(load->getArgOperand(1)))
      loadByRegisters(*load);
  }
}
