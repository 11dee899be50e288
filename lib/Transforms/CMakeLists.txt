tazza_add_layer(TazzaTransforms
  CheckShapes.cpp
  Decompose.cpp
  HoistConstants.cpp
  InputRules.cpp
  NamedSizes.cpp
  Prepare.cpp
  Simplify.cpp
  SizeAnalysis.cpp
  SplitJoins.cpp
  StorageOrder.cpp

  USES TazzaSupport
  LINKS MLIRFuncDialect MLIRTransforms
)
