tazza_add_layer(TazzaCodegenReference
  ExpandAccumulators.cpp
  ExpandIndexedKernels.cpp
  SplitContractions.cpp

  USES TazzaCodegenCommon
  LINKS MLIRAffineDialect
)
