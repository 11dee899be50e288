# Builds the Python extension for any interpreter, against the finished build in TAZZA_BUILD.
# Installing it gives the files of a wheel, without compiling the compiler again.

cmake_minimum_required(VERSION 3.25)
load_cache("${TAZZA_BUILD}" READ_WITH_PREFIX built_ CMAKE_PROJECT_VERSION)
project(TazzaExtension VERSION ${built_CMAKE_PROJECT_VERSION} LANGUAGES C CXX)

get_filename_component(root ../.. ABSOLUTE)
include("${root}/cmake/CompileOptions.cmake")

add_library(Tazza INTERFACE)
target_include_directories(Tazza INTERFACE "${root}/runtime/include")
target_link_libraries(Tazza INTERFACE "${TAZZA_BUILD}/lib/libTazza.so")

# The extension stays out of the sources, whoever asks for it.
set(SKBUILD ON)
add_subdirectory("${root}/python_bindings" python_bindings)

install(SCRIPT "${TAZZA_BUILD}/cmake_install.cmake" COMPONENT compiler)
