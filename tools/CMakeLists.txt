# The tools see the compiler only through its C interface.

add_library(TazzaNpy STATIC npy/Header.cpp npy/Npy.cpp)
target_include_directories(TazzaNpy PUBLIC
  "${CMAKE_CURRENT_SOURCE_DIR}"
  "${PROJECT_SOURCE_DIR}/runtime/include"
)

add_executable(tazza-opt tazza-opt/tazza-opt.cpp)
target_link_libraries(tazza-opt PRIVATE Tazza)

add_executable(tazza-run
  tazza-run/Device.cpp
  tazza-run/Files.cpp
  tazza-run/Options.cpp
  tazza-run/tazza-run.cpp
)
target_compile_definitions(tazza-run PRIVATE TAZZA_VERSION="${PROJECT_VERSION}")
target_link_libraries(tazza-run PRIVATE Tazza TazzaNpy)
