//===- FinishLLVM.cpp - Converts the rest to the LLVM dialect -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/Host/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tazza {
#define GEN_PASS_DEF_FINISHLLVMPASS
#include "Codegen/Host/Passes.h.inc"
} // namespace mlir::tazza

using namespace mlir;

static ConversionConfig getCheapConversion() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return config;
}

/// Converting a branch erases the old arguments of its target, which a loop's
/// back edge may be passing on. So that edge must come after the loop's entry,
/// as it does once all the blocks are in place.
static LogicalResult lowerToBranches(ArrayRef<Operation *> roots) {
  MLIRContext *context = roots.front()->getContext();
  ConversionTarget target(*context);
  target.addIllegalDialect<affine::AffineDialect, scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  return applyPartialConversion(roots, target, std::move(patterns),
                                getCheapConversion());
}

/// One conversion with just the patterns that are needed takes a fraction of
/// the time of a pass for each dialect.
static LogicalResult convert(ArrayRef<Operation *> roots,
                             const LLVMTypeConverter &types,
                             ConversionTarget &target,
                             RewritePatternSet patterns) {
  if (failed(lowerToBranches(roots)))
    return failure();
  SymbolTableCollection symbols;
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(types, patterns, &symbols);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  return applyFullConversion(roots, target, std::move(patterns),
                             getCheapConversion());
}

namespace {
/// LLVM makes two or three instructions of what a GPU does in one.
struct WideProductLowering final
    : ConvertOpToLLVMPattern<arith::MulUIExtendedOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(arith::MulUIExtendedOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Type word = op.getLow().getType();
    if (!word.isInteger(32))
      return rewriter.notifyMatchFailure(op, "is not on 32 bits");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value product =
        LLVM::InlineAsmOp::create(
            b, b.getI64Type(), adaptor.getOperands(),
            "mul.wide.u32 $0, $1, $2;", "=l,r,r", /*has_side_effects=*/false,
            /*is_align_stack=*/false, LLVM::TailCallKind::None,
            /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr)
            .getRes();
    Value high = LLVM::LShrOp::create(
        b, product, LLVM::ConstantOp::create(b, product.getType(), 32));
    rewriter.replaceOp(op, {LLVM::TruncOp::create(b, word, product),
                            LLVM::TruncOp::create(b, word, high)});
    return success();
  }
};
} // namespace

static LogicalResult convertKernels(ModuleOp module) {
  auto kernels =
      llvm::to_vector_of<Operation *>(module.getOps<gpu::GPUModuleOp>());
  if (kernels.empty())
    return success();
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  options.useBarePtrCallConv = true;
  LLVMTypeConverter types(context, options);
  configureGpuToNVVMTypeConverter(types);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  // These must lose to the others, or math would call NVIDIA's library.
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
  patterns.add<WideProductLowering>(types, /*benefit=*/2);
  return convert(kernels, types, target, std::move(patterns));
}

static LogicalResult convertHost(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp, gpu::GPUModuleOp>();
  target.markOpRecursivelyLegal<gpu::GPUModuleOp>();
  return convert({module}, types, target, RewritePatternSet(context));
}

namespace {
struct FinishLLVMPass final : tazza::impl::FinishLLVMPassBase<FinishLLVMPass> {
  void runOnOperation() override {
    for (Operation &op : getOperation()) {
      if (isa<FunctionOpInterface>(op) && !isa<LLVM::LLVMFuncOp>(op)) {
        op.emitOpError("must first go through --tazza-lower-to-abi");
        return signalPassFailure();
      }
    }
    if (failed(convertKernels(getOperation())) ||
        failed(convertHost(getOperation())))
      return signalPassFailure();

    SmallVector<UnrealizedConversionCastOp> casts;
    getOperation().walk(
        [&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    reconcileUnrealizedCasts(casts);
  }
};
} // namespace
