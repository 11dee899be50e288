tazza_add_layer(TazzaCodegenCommon
  ControlFlowBuilder.cpp
  Floats.cpp
  IndexedKernels.cpp
  PlainNests.cpp

  USES TazzaDispatch
)
