add_library(TazzaMath STATIC
  ControlFlow.cpp
  Division.cpp
  DoubleWord.cpp
  ExpandMath.cpp
  Exponential.cpp
  Expr.cpp
  Halves.cpp
  Logarithm.cpp
  Power.cpp
  Remainder.cpp
  Rounding.cpp
  Trigonometric.cpp
)
target_include_directories(TazzaMath PUBLIC "${PROJECT_SOURCE_DIR}/lib")
target_link_libraries(TazzaMath PUBLIC
  TazzaDialect MLIRArithDialect MLIRLLVMDialect MLIRMathDialect MLIRSCFDialect
  MLIRTransformUtils MLIRVectorDialect)
target_precompile_headers(TazzaMath REUSE_FROM TazzaDialect)
