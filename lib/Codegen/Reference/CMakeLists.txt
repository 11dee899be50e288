tazza_add_layer(TazzaCodegenReference
  ExpandAccumulators.cpp
  ExpandIndexedKernels.cpp

  USES TazzaCodegenCommon
  LINKS MLIRAffineDialect
)
