tazza_add_layer(TazzaTransforms
  CheckShapes.cpp
  Decompose.cpp
  ExpandOverlaps.cpp
  HoistConstants.cpp
  InputRules.cpp
  NamedSizes.cpp
  NestShapes.cpp
  Prepare.cpp
  Simplify.cpp
  SizeAnalysis.cpp
  SplitJoins.cpp
  StorageOrder.cpp
  UserNests.cpp

  USES TazzaSupport
  LINKS MLIRFuncDialect MLIRMathDialect MLIRSCFDialect MLIRTransforms
)
