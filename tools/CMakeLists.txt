# The tools see the compiler only through its C interface.

add_library(TazzaNpy STATIC npy/Header.cpp npy/Npy.cpp)
target_include_directories(TazzaNpy PUBLIC
  "${CMAKE_CURRENT_SOURCE_DIR}"
  "${PROJECT_SOURCE_DIR}/runtime/include"
)
target_link_libraries(TazzaNpy PUBLIC TazzaFiles)

add_library(TazzaToolSupport STATIC
  support/Arguments.cpp
  support/Input.cpp
  support/ProgressLine.cpp
)
target_include_directories(TazzaToolSupport PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(TazzaToolSupport PUBLIC Tazza)
target_compile_definitions(TazzaToolSupport PUBLIC TAZZA_VERSION="${PROJECT_VERSION}")

add_executable(tazza-compile tazza-compile/tazza-compile.cpp)
target_link_libraries(tazza-compile PRIVATE TazzaToolSupport)

add_executable(tazza-opt tazza-opt/tazza-opt.cpp)
target_link_libraries(tazza-opt PRIVATE Tazza)

add_executable(tazza-run
  tazza-run/Device.cpp
  tazza-run/Files.cpp
  tazza-run/Options.cpp
  tazza-run/tazza-run.cpp
)
target_link_libraries(tazza-run PRIVATE TazzaNpy TazzaToolSupport)
