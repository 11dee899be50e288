tazza_add_layer(TazzaCodegenCommon
  BodyCloner.cpp
  ControlFlowBuilder.cpp
  Floats.cpp
  IndexedKernels.cpp
  PlainNests.cpp
  ScanCombiner.cpp
  SortKeys.cpp

  USES TazzaDispatch
)
