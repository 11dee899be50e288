//===- Pipelines.cpp - The order of the passes ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Pipelines.h"

#include "Passes.h"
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
  functions.addPass(createSelectCPUSchedulePass({target.vectorBits}));
  functions.addPass(createEmitCPULoopsPass());
  functions.addPass(createEmulateMasksPass({target.vectorBits}));
  functions.addPass(createSplitShufflesPass({target.vectorBits}));
  functions.addPass(createPlanWorkspacePass());
  functions.addPass(createCSEPass());
}

void tazza::buildToLLVMPipeline(OpPassManager &passes, const Target &target) {
  passes.addPass(createExpandMathPass(
      {target.hasFMA, target.hasRounding, target.hasF16Conversion}));
  passes.addPass(createLowerToABIPass());
  passes.addPass(createFinishLLVMPass());
}

namespace {
struct CPUPipelineOptions : PassPipelineOptions<CPUPipelineOptions> {
  Option<std::string> target{
      *this, "target", llvm::cl::init("native"),
      llvm::cl::desc("native, x86-64, x86-64-v2, x86-64-v3 or x86-64-v4")};
  Option<bool> plain{*this, "plain",
                     llvm::cl::desc("Plain affine loops, as with -O0")};
};
} // namespace

/// Registers a pipeline for a CPU. PassPipelineRegistration has no way to
/// refuse a target.
static void registerCPUPipeline(StringRef name, StringRef description,
                                bool toLLVM) {
  auto build = [toLLVM](OpPassManager &passes, StringRef text,
                        function_ref<LogicalResult(const Twine &)> fail) {
    CPUPipelineOptions options;
    if (failed(options.parseFromString(text)))
      return failure();
    llvm::Expected<Target> target = Target::lookUp(options.target);
    if (!target)
      return fail(toString(target.takeError()));
    buildToLinalgPipeline(passes);
    if (options.plain)
      buildPlainLoopsPipeline(passes);
    else
      buildTunedLoopsPipeline(passes, *target);
    if (toLLVM)
      buildToLLVMPipeline(passes, *target);
    return success();
  };
  registerPassPipeline(
      name, description, build,
      [](function_ref<void(const mlir::detail::PassOptions &)> describe) {
        describe(CPUPipelineOptions());
      });
}

void tazza::registerPipelines() {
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
  registerCPUPipeline("tazza-to-cpu-loops",
                      "Lower to parallel loops over vectors", /*toLLVM=*/false);
  registerCPUPipeline("tazza-cpu-pipeline",
                      "Lower to the LLVM dialect, for a CPU", /*toLLVM=*/true);
}
