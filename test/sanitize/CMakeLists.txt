# The runtime core and its tests under sanitizers. This project has neither MLIR nor the compiler,
# so it also fails once the core depends on them.
#
#   cmake -S test/sanitize -B build/sanitize -G Ninja -DTAZZA_SANITIZERS=thread
#   ninja -C build/sanitize check-unit

cmake_minimum_required(VERSION 3.25)
project(TazzaSanitize LANGUAGES C CXX)

set(TAZZA_SANITIZERS address,undefined CACHE STRING "The value of -fsanitize")

set(CMAKE_UNITY_BUILD ON)
include(../../cmake/CompileOptions.cmake)
add_compile_options(-fsanitize=${TAZZA_SANITIZERS} -fno-sanitize-recover=all -O1 -g1)
add_link_options(-fsanitize=${TAZZA_SANITIZERS})

add_subdirectory(../../runtime/core core)
# Optimizing the emulator would take far longer than these tests run.
add_compile_options(-O0)
add_subdirectory(../simt simt)
add_subdirectory(../unit unit)
