tazza_add_layer(TazzaCodegenCommon
  BodyCloner.cpp
  ControlFlowBuilder.cpp
  Floats.cpp
  IndexedKernels.cpp
  PlainNests.cpp

  USES TazzaDispatch
)
