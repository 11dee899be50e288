set(ods include/tazza/Dialect)
set(generated "${CMAKE_CURRENT_BINARY_DIR}/${ods}")
set(extensions h cpp)
set(kinds decls defs)
foreach(extension kind IN ZIP_LISTS extensions kinds)
  tazza_tablegen(${generated}/Dialect.${extension}.inc ${ods}/Base.td -gen-dialect-${kind})
  tazza_tablegen(${generated}/Interfaces.${extension}.inc ${ods}/Interfaces.td -gen-op-interface-${kind})
  tazza_tablegen(${generated}/Enums.${extension}.inc ${ods}/Attributes.td -gen-enum-${kind})
  tazza_tablegen(${generated}/Attributes.${extension}.inc ${ods}/Attributes.td -gen-attrdef-${kind})
  tazza_tablegen(${generated}/Ops.${extension}.inc ${ods}/Ops.td -gen-op-${kind})
  foreach(name Dialect Interfaces Enums Attributes Ops)
    list(APPEND generated_files ${generated}/${name}.${extension}.inc)
  endforeach()
endforeach()
add_custom_target(TazzaDialectGenerated DEPENDS ${generated_files})

add_library(TazzaDialect STATIC
  ActivationOps.cpp
  Annotations.cpp
  AttentionOps.cpp
  ChannelOps.cpp
  Composer.cpp
  ControlFlowOps.cpp
  ConvolutionOps.cpp
  DebugOps.cpp
  DerivativeOps.cpp
  Dialect.cpp
  FillOps.cpp
  FunctionOps.cpp
  HostOps.cpp
  ImageOps.cpp
  IndexingOps.cpp
  KernelOps.cpp
  MathDerivatives.cpp
  MathOps.cpp
  NormalizationOps.cpp
  PointwiseOps.cpp
  PoolingOps.cpp
  ProductOps.cpp
  QuantizationOps.cpp
  RandomChoices.cpp
  RandomOps.cpp
  ReductionOps.cpp
  Regions.cpp
  ResizeOps.cpp
  Schedules.cpp
  ShapeRule.cpp
  Size.cpp
  SortingOps.cpp
  SourceOps.cpp
  SpecialFunctions.cpp
  Statistics.cpp
)
add_dependencies(TazzaDialect TazzaDialectGenerated)
target_include_directories(TazzaDialect PUBLIC include)
target_include_directories(TazzaDialect SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/include")
target_link_libraries(TazzaDialect PUBLIC
  TazzaMLIRHeaders MLIRArithDialect MLIRFunctionInterfaces MLIRLinalgDialect MLIRSCFDialect
  MLIRTensorDialect)
target_precompile_headers(TazzaDialect PRIVATE "${PROJECT_SOURCE_DIR}/cmake/Precompiled.h")
