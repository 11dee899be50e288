# libFuzzer targets for the readers of files. This is a project of its own, since all of its code
# is built with sanitizers. The target `fuzz` runs each for FUZZ_SECONDS, by default 60.

cmake_minimum_required(VERSION 3.25)
project(TazzaFuzz LANGUAGES C CXX)

set(root "${PROJECT_SOURCE_DIR}/../..")
include("${root}/cmake/CompileOptions.cmake")
include("${root}/cmake/StaticMLIR.cmake")

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(-g -UNDEBUG ${sanitizers})
add_link_options(${sanitizers})
include_directories("${root}/lib" "${root}/runtime" "${root}/runtime/include" "${root}/tools")

add_executable(npy-fuzzer NpyFuzzer.cpp
  "${root}/lib/Files/FileKinds.cpp"
  "${root}/runtime/core/DType.cpp"
  "${root}/tools/npy/Header.cpp"
  "${root}/tools/npy/Npy.cpp"
)

add_executable(cache-fuzzer CacheFuzzer.cpp
  "${root}/lib/JIT/CacheEntry.cpp"
  "${root}/lib/JIT/DiskCache.cpp"
)
target_link_libraries(cache-fuzzer PRIVATE TazzaMLIRHeaders LLVMSupport)

file(WRITE "${PROJECT_BINARY_DIR}/npy-corpus/seed"
  "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n0123456789abcdefghijklmn")

set(limit "-max_total_time=$\${FUZZ_SECONDS:-60}")
add_custom_target(fuzz
  COMMAND npy-fuzzer ${limit} "-dict=${PROJECT_SOURCE_DIR}/npy.dict" npy-corpus
  COMMAND cache-fuzzer ${limit}
  USES_TERMINAL
)
