tazza_add_layer(TazzaDispatch
  AssignBuffers.cpp
  Buffers.cpp
  Instrumentation.cpp
  KernelOutliner.cpp
  LowerDispatches.cpp
  Nests.cpp
  NormalizeNests.cpp
  OutlineDispatches.cpp
  Packing.cpp
  PlaceOnHost.cpp
  PlanWorkspace.cpp
  RegularNests.cpp
  RowChains.cpp
  Slices.cpp
  SplitShapeFunction.cpp

  USES TazzaTransforms
  LINKS MLIRGPUDialect MLIRLinalgUtils MLIRLLVMDialect MLIRMemRefDialect MLIRSCFDialect
)
