# Builds the Python extension for another interpreter, against a libTazza.so that exists.

cmake_minimum_required(VERSION 3.25)
project(TazzaExtension VERSION ${TAZZA_VERSION} LANGUAGES C CXX)

get_filename_component(root ../.. ABSOLUTE)
include("${root}/cmake/CompileOptions.cmake")

add_library(Tazza INTERFACE)
target_include_directories(Tazza INTERFACE "${root}/runtime/include")
target_link_libraries(Tazza INTERFACE "${TAZZA_LIBRARY}")

# As in a wheel, the extension stays out of the sources.
set(SKBUILD ON)
add_subdirectory("${root}/python_bindings" python_bindings)
