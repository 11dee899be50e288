tazza_add_layer(TazzaDispatch
  AssignBuffers.cpp
  Buffers.cpp
  Nests.cpp
  PlaceOnHost.cpp
  PlanWorkspace.cpp
  SplitShapeFunction.cpp

  USES TazzaTransforms
  LINKS MLIRGPUDialect MLIRLinalgUtils MLIRMemRefDialect MLIRSCFDialect
)
