//===- Dots.cpp - Instructions for dot products ---------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Math/Dots.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Analysis/VectorUtils.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_EXPANDDOTSPASS
#include "Codegen/Math/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;
using namespace mlir::tazza;

namespace {
struct DotInstruction {
  bool isIn(const ExpandDotsPassOptions &target) const {
    if (parts == LaneParts::S8 || parts == LaneParts::U8)
      return target.hasDotProduct;
    return numLanes * 32 <= target.x86Bits &&
           (parts == LaneParts::S16 || target.hasVNNI);
  }

  LaneParts parts;
  int64_t numLanes;
  StringLiteral name;
};
} // namespace

/// From the widest. The one for halves adds to nothing.
static constexpr DotInstruction kDotInstructions[] = {
    {LaneParts::S16, 16, "llvm.x86.avx512.pmaddw.d.512"},
    {LaneParts::S16, 8, "llvm.x86.avx2.pmadd.wd"},
    {LaneParts::S16, 4, "llvm.x86.sse2.pmadd.wd"},
    {LaneParts::U8S8, 16, "llvm.x86.avx512.vpdpbusd.512"},
    {LaneParts::U8S8, 8, "llvm.x86.avx512.vpdpbusd.256"},
    {LaneParts::U8S8, 4, "llvm.x86.avx512.vpdpbusd.128"},
    {LaneParts::S8, 4, "llvm.aarch64.neon.sdot"},
    {LaneParts::U8, 4, "llvm.aarch64.neon.udot"}};

bool tazza::hasDotInstruction(LLVM::CallIntrinsicOp call,
                              const ExpandDotsPassOptions &target) {
  return llvm::all_of(kDotInstructions, [&](const DotInstruction &instruction) {
    return instruction.name != call.getIntrin() || instruction.isIn(target);
  });
}

static Value viewLanes(ImplicitLocOpBuilder &b, Value vector, unsigned bits) {
  auto type = cast<VectorType>(vector.getType());
  int64_t count = type.getNumElements() * type.getElementTypeBitWidth() / bits;
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(count, b.getIntegerType(bits)), vector);
}

static Value extendLanes(ImplicitLocOpBuilder &b, Value vector, unsigned bits,
                         bool isSigned) {
  Type type = cast<VectorType>(vector.getType()).clone(b.getIntegerType(bits));
  if (isSigned)
    return arith::ExtSIOp::create(b, type, vector);
  return arith::ExtUIOp::create(b, type, vector);
}

static Value pickLanes(ImplicitLocOpBuilder &b, Value vector, int64_t first,
                       int64_t step, int64_t count) {
  return b.createOrFold<vector::ShuffleOp>(
      vector, vector,
      llvm::to_vector_of<int64_t>(llvm::createStrideMask(first, step, count)));
}

static unsigned getPartBits(DotLanesOp op) {
  return op.getParts() == LaneParts::S16 ? 16 : 8;
}

static Value emitPlainDot(ImplicitLocOpBuilder &b, DotLanesOp op) {
  auto widen = [&](Value factor, bool isSigned) {
    return extendLanes(b, viewLanes(b, factor, getPartBits(op)), 32, isSigned);
  };
  LaneParts parts = op.getParts();
  Value lhs =
      widen(op.getLhs(), parts == LaneParts::S16 || parts == LaneParts::S8);
  Value products =
      arith::MulIOp::create(b, lhs, widen(op.getRhs(), parts != LaneParts::U8));
  int64_t numLanes = op.getLhs().getType().getNumElements();
  for (int64_t count = numLanes * 16 / getPartBits(op); count >= numLanes;
       count /= 2) {
    Value even = pickLanes(b, products, 0, 2, count);
    products =
        arith::AddIOp::create(b, even, pickLanes(b, products, 1, 2, count));
  }
  return arith::AddIOp::create(b, op.getAddend(), products);
}

static Value emitDot(ImplicitLocOpBuilder &b, DotLanesOp op,
                     const DotInstruction &instruction) {
  int64_t numLanes = op.getLhs().getType().getNumElements();
  auto type = VectorType::get(instruction.numLanes, b.getI32Type());
  bool addsItself = op.getParts() != LaneParts::S16;
  Value sums = op.getAddend();
  for (int64_t first = 0; first < numLanes; first += instruction.numLanes) {
    auto slice = [&](Value vector) {
      return pickLanes(b, vector, first, 1, instruction.numLanes);
    };
    Value addend = slice(op.getAddend());
    SmallVector<Value> operands(addsItself ? 1 : 0, addend);
    for (Value factor : op->getOperands().take_front(2))
      operands.push_back(viewLanes(b, slice(factor), getPartBits(op)));
    Value sum = LLVM::CallIntrinsicOp::create(
                    b, type, b.getStringAttr(instruction.name), operands)
                    .getResults();
    if (!addsItself)
      sum = arith::AddIOp::create(b, addend, sum);
    auto picks = llvm::to_vector(llvm::seq(numLanes));
    for (int64_t lane : llvm::seq(instruction.numLanes))
      picks[first + lane] = numLanes + lane;
    sums = numLanes == instruction.numLanes
               ? sum
               : vector::ShuffleOp::create(b, sums, sum, picks);
  }
  return sums;
}

static Value emitWidening(ImplicitLocOpBuilder &b, WidenBytesOp op) {
  bool isScalar = !isa<VectorType>(op.getType());
  Value words = op.getX();
  if (isScalar)
    words = vector::BroadcastOp::create(b, VectorType::get(1, words.getType()),
                                        words);
  Value wide = viewLanes(
      b, extendLanes(b, viewLanes(b, words, 8), 16, op.getIsSigned()), 64);
  return isScalar ? vector::ExtractOp::create(b, wide, 0) : wide;
}

namespace {
struct ExpandDotsPass final : tazza::impl::ExpandDotsPassBase<ExpandDotsPass> {
  using Base::Base;

  Value expand(ImplicitLocOpBuilder &b, DotLanesOp op) {
    int64_t numLanes = op.getLhs().getType().getNumElements();
    for (const DotInstruction &instruction : kDotInstructions)
      if (instruction.parts == op.getParts() &&
          numLanes % instruction.numLanes == 0 &&
          instruction.isIn({x86Bits, hasVNNI, hasDotProduct}))
        return emitDot(b, op, instruction);
    return emitPlainDot(b, op);
  }

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (!isa<DotLanesOp, WidenBytesOp>(op))
        return;
      ImplicitLocOpBuilder b(op->getLoc(), op);
      auto dot = dyn_cast<DotLanesOp>(op);
      op->getResult(0).replaceAllUsesWith(
          dot ? expand(b, dot) : emitWidening(b, cast<WidenBytesOp>(op)));
      op->erase();
    });
  }
};
} // namespace
