add_library(TazzaMath STATIC
  ExpandMath.cpp
)
target_include_directories(TazzaMath PUBLIC "${PROJECT_SOURCE_DIR}/lib")
target_link_libraries(TazzaMath PUBLIC
  TazzaMLIRHeaders MLIRArithDialect MLIRMathDialect MLIRSCFDialect MLIRVectorDialect)
target_precompile_headers(TazzaMath REUSE_FROM TazzaDialect)
