tazza_add_layer(TazzaCodegenAnalysis
  AccessAnalysis.cpp
  LoopOrder.cpp

  USES TazzaDispatch
  LINKS MLIRMathDialect
)
