add_subdirectory(Codegen/Math)

set(generated "${CMAKE_CURRENT_BINARY_DIR}/include")
tazza_tablegen(${generated}/Passes.h.inc Passes.td -gen-pass-decls -name Tazza)
add_custom_target(TazzaPassesGenerated DEPENDS ${generated}/Passes.h.inc)

add_library(TazzaCompiler STATIC
  Autodiff/Autodiff.cpp
  Autodiff/Declarations.cpp
  Autodiff/IndexingRules.cpp
  Autodiff/NamedRules.cpp
  Autodiff/PointwiseRules.cpp
  Autodiff/Requests.cpp
  Autodiff/Rules.cpp
  Autodiff/SplitBackward.cpp
  Codegen/CPU/AccessAnalysis.cpp
  Codegen/CPU/EmitLoops.cpp
  Codegen/CPU/EmitRagged.cpp
  Codegen/CPU/EmitReduction.cpp
  Codegen/CPU/EmitScan.cpp
  Codegen/CPU/EmitScatter.cpp
  Codegen/CPU/EmulateMasks.cpp
  Codegen/CPU/ExpandAccumulators.cpp
  Codegen/CPU/ExpandIndexedKernels.cpp
  Codegen/CPU/LaneAccess.cpp
  Codegen/CPU/Lanes.cpp
  Codegen/CPU/LoopBuilder.cpp
  Codegen/CPU/LoopNest.cpp
  Codegen/CPU/RandomLanes.cpp
  Codegen/CPU/SelectSchedule.cpp
  Codegen/CPU/SplitShuffles.cpp
  Codegen/CPU/Vectorizer.cpp
  Codegen/Common/AssignBuffers.cpp
  Codegen/Common/Buffers.cpp
  Codegen/Common/ExpandMathPass.cpp
  Codegen/Common/IndexedKernels.cpp
  Codegen/Common/Philox.cpp
  Codegen/Common/PlanWorkspace.cpp
  Conversion/ToLLVM/FinishLLVM.cpp
  Conversion/ToLLVM/LowerToABI.cpp
  Conversion/ToLLVM/ModuleTable.cpp
  Conversion/ToLinalg/FuseToLinalg.cpp
  Conversion/ToLinalg/FusionPlan.cpp
  Conversion/ToLinalg/KernelBuilder.cpp
  Conversion/ToLinalg/KernelCount.cpp
  Conversion/ToLinalg/Memory.cpp
  Conversion/ToLinalg/Scalars.cpp
  Driver/Backend.cpp
  Driver/Error.cpp
  Driver/OptMain.cpp
  Driver/Program.cpp
  Driver/ProgramBuilder.cpp
  Driver/Target.cpp
  Driver/UnmaskStores.cpp
  Pipelines.cpp
  Support/ABI.cpp
  Transforms/CheckShapes.cpp
  Transforms/Decompose.cpp
  Transforms/InputRules.cpp
  Transforms/Prepare.cpp
  Transforms/Simplify.cpp
  Transforms/SizeAnalysis.cpp
  Transforms/SplitShapeFunction.cpp
)
add_dependencies(TazzaCompiler TazzaPassesGenerated)
target_include_directories(TazzaCompiler PUBLIC . "${PROJECT_SOURCE_DIR}/runtime/include")
target_include_directories(TazzaCompiler SYSTEM PUBLIC "${generated}")
target_precompile_headers(TazzaCompiler REUSE_FROM TazzaDialect)
target_link_libraries(TazzaCompiler PUBLIC
  TazzaDialect
  TazzaMath
  MLIRAffineToStandard
  MLIRAffineTransforms
  MLIRArithToLLVM
  MLIRArithTransforms
  MLIRBuiltinToLLVMIRTranslation
  MLIRControlFlowToLLVM
  MLIRFuncInlinerExtension
  MLIRLLVMToLLVMIRTranslation
  MLIRLinalgTransforms
  MLIRMathToLLVM
  MLIRMemRefToLLVM
  MLIROptLib
  MLIRReconcileUnrealizedCasts
  MLIRSCFToControlFlow
  MLIRTargetLLVMIRExport
  MLIRTransforms
  MLIRUBToLLVM
  MLIRVectorToLLVM
  LLVMPasses
  LLVMX86CodeGen
  LLVMX86Desc
  LLVMX86Info
)
