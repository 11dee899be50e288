find_package(GTest CONFIG REQUIRED)

add_executable(tazza-unit-tests
  CallTest.cpp
  CpuQuotaTest.cpp
  ErrorTest.cpp
  MemoryTest.cpp
  NpyTest.cpp
  ThreadPoolTest.cpp
)
target_link_libraries(tazza-unit-tests PRIVATE TazzaNpy TazzaRuntimeCore GTest::gmock_main)

# This links as C, so it fails to build once the core needs a C++ runtime.
add_executable(tazza-embedding-test EmbeddingTest.c)
target_link_libraries(tazza-embedding-test PRIVATE TazzaRuntimeCore)
set_target_properties(tazza-embedding-test PROPERTIES LINKER_LANGUAGE C)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

set_target_properties(tazza-unit-tests tazza-embedding-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
)

add_custom_target(check-unit
  COMMAND tazza-embedding-test
  COMMAND tazza-unit-tests --gtest_brief=1
  COMMENT "Running the unit tests"
  USES_TERMINAL
)
