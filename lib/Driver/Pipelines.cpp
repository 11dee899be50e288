//===- Pipelines.cpp - The order of the passes ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Driver/Pipelines.h"

#include "Codegen/CPU/Passes.h"
#include "Codegen/GPU/Passes.h"
#include "Codegen/Host/Passes.h"
#include "Codegen/Math/Passes.h"
#include "Codegen/Reference/Passes.h"
#include "Dispatch/Passes.h"
#include "Fusion/Passes.h"
#include "Requests/Passes.h"
#include "Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tazza;

void tazza::buildToPrimitivesPipeline(OpPassManager &passes) {
  passes.addPass(createAutodiffPass());
  passes.addPass(createPreparePass());
  passes.addNestedPass<func::FuncOp>(createDecomposePass());
  // Checks come ahead of folding, which would hide the mistakes it folds away.
  passes.addNestedPass<func::FuncOp>(createCheckShapesPass());
  passes.addNestedPass<func::FuncOp>(createSimplifyPass());
}

void tazza::buildToLinalgPipeline(OpPassManager &passes) {
  buildToPrimitivesPipeline(passes);
  passes.addPass(createSplitShapeFunctionPass());
  passes.addNestedPass<func::FuncOp>(createFuseToLinalgPass());
  passes.addPass(createCSEPass());
}

void tazza::buildPlainLoopsPipeline(OpPassManager &passes) {
  passes.addPass(createAssignBuffersPass());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createExpandAccumulatorsPass());
  functions.addPass(createPlanWorkspacePass());
  functions.addPass(createExpandIndexedKernelsPass());
  functions.addPass(createConvertLinalgToAffineLoopsPass());
}

void tazza::buildTunedLoopsPipeline(OpPassManager &passes,
                                    const Target &target) {
  passes.addPass(createAssignBuffersPass());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createTileForCachePass());
  functions.addPass(createSelectCPUSchedulePass({target.vectorBits}));
  functions.addPass(createEmitCPULoopsPass());
  functions.addPass(createEmulateMasksPass({target.vectorBits}));
  functions.addPass(createSplitShufflesPass({target.vectorBits}));
  functions.addPass(createPlanWorkspacePass());
  functions.addPass(createCSEPass());
}

void tazza::buildGPUKernelsPipeline(OpPassManager &passes,
                                    const Target &target) {
  passes.addPass(createAssignBuffersPass());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createPlaceOnHostPass());
  functions.addPass(createSplitScansPass());
  functions.addPass(createSelectGPUSchedulePass());
  functions.addPass(createEmitGPULaunchesPass());
  functions.addPass(createPlanWorkspacePass());
  functions.addPass(createCSEPass());
  passes.addPass(createOutlineKernelsPass({target.chip}));
}

void tazza::buildToLLVMPipeline(OpPassManager &passes, const Target &target) {
  passes.addPass(
      createExpandMathPass({target.hasFMA, target.hasRounding,
                            target.hasF16Conversion, target.hasScaling}));
  passes.addPass(createLowerToABIPass());
  passes.addPass(createFinishLLVMPass());
}

namespace {
struct CPUPipelineOptions : PassPipelineOptions<CPUPipelineOptions> {
  llvm::Expected<Target> getTarget() const {
    if (StringRef(target).starts_with("cuda"))
      return llvm::createStringError("use --tazza-gpu-pipeline for a GPU");
    return Target::lookUp(target);
  }
  void buildLoops(OpPassManager &passes, const Target &found) const {
    if (plain)
      buildPlainLoopsPipeline(passes);
    else
      buildTunedLoopsPipeline(passes, found);
  }

  Option<std::string> target{
      *this, "target", llvm::cl::init("native"),
      llvm::cl::desc("native, x86-64, x86-64-v2 to x86-64-v4, or aarch64")};
  Option<bool> plain{*this, "plain",
                     llvm::cl::desc("Plain affine loops, as with -O0")};
};

struct GPUPipelineOptions : PassPipelineOptions<GPUPipelineOptions> {
  llvm::Expected<Target> getTarget() const {
    return Target::lookUp("cuda:" + chip);
  }
  static void buildLoops(OpPassManager &passes, const Target &found) {
    buildGPUKernelsPipeline(passes, found);
  }

  Option<std::string> chip{*this, "chip", llvm::cl::init("sm_80"),
                           llvm::cl::desc("sm_80, sm_90 or a later GPU")};
};
} // namespace

/// PassPipelineRegistration has no way to refuse a target.
template <typename Options>
static void registerTargetPipeline(StringRef name, StringRef description,
                                   bool toLLVM) {
  auto build = [toLLVM](OpPassManager &passes, StringRef text,
                        function_ref<LogicalResult(const Twine &)> fail) {
    Options options;
    if (failed(options.parseFromString(text)))
      return failure();
    llvm::Expected<Target> target = options.getTarget();
    if (!target)
      return fail(toString(target.takeError()));
    buildToLinalgPipeline(passes);
    options.buildLoops(passes, *target);
    if (toLLVM)
      buildToLLVMPipeline(passes, *target);
    return success();
  };
  registerPassPipeline(
      name, description, build,
      [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
        describe(Options());
      });
}

void tazza::registerPassesAndPipelines() {
  registerTransformsPasses();
  registerRequestsPasses();
  registerFusionPasses();
  registerDispatchPasses();
  registerMathPasses();
  registerReferencePasses();
  registerCPUPasses();
  registerGPUPasses();
  registerHostPasses();

  // Derivatives come first, since some named ops have rules of their own.
  PassPipelineRegistration<>(
      "tazza-decompose", "Lower to primitives", [](OpPassManager &passes) {
        passes.addPass(createAutodiffPass());
        passes.addNestedPass<func::FuncOp>(createDecomposePass());
      });
  PassPipelineRegistration<>("tazza-to-linalg",
                             "Lower to fused kernels in linalg",
                             buildToLinalgPipeline);
  PassPipelineRegistration<>("tazza-to-affine", "Lower to plain affine loops",
                             [](OpPassManager &passes) {
                               buildToLinalgPipeline(passes);
                               buildPlainLoopsPipeline(passes);
                             });
  registerTargetPipeline<CPUPipelineOptions>(
      "tazza-to-cpu-loops", "Lower to parallel loops over vectors",
      /*toLLVM=*/false);
  registerTargetPipeline<CPUPipelineOptions>(
      "tazza-cpu-pipeline", "Lower to the LLVM dialect, for a CPU",
      /*toLLVM=*/true);
  registerTargetPipeline<GPUPipelineOptions>(
      "tazza-to-gpu", "Lower to launches of GPU modules", /*toLLVM=*/false);
  registerTargetPipeline<GPUPipelineOptions>(
      "tazza-gpu-pipeline", "Lower to the LLVM and NVVM dialects, for a GPU",
      /*toLLVM=*/true);
}
