# The runtime core and its tests under sanitizers, as a project of its own that needs no MLIR:
#
#   cmake -S test/sanitize -B build/sanitize -G Ninja -DTAZZA_SANITIZERS=thread
#   ninja -C build/sanitize check-unit

cmake_minimum_required(VERSION 3.25)
project(TazzaSanitize LANGUAGES C CXX)

set(TAZZA_SANITIZERS address,undefined CACHE STRING "The value of -fsanitize")

include(../../cmake/CompileOptions.cmake)
add_compile_options(-fsanitize=${TAZZA_SANITIZERS} -fno-sanitize-recover=all -O1 -g1)
add_link_options(-fsanitize=${TAZZA_SANITIZERS})

add_subdirectory(../../runtime/core core)
add_subdirectory(../simt simt)
add_subdirectory(../unit unit)
