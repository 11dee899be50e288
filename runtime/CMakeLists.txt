add_subdirectory(core)
add_subdirectory(export)

# The one library that holds LLVM. It exports the C interface and nothing else,
# so it can share a process with any other copy.
add_library(Tazza SHARED
  jit/CacheEntry.cpp
  jit/CacheKey.cpp
  jit/CompilerAPI.cpp
  jit/DiskCache.cpp
  jit/Executable.cpp
  jit/Guard.cpp
  jit/SharedLibrary.cpp
  jit/StaticObjects.cpp
)
target_include_directories(Tazza PUBLIC include)
target_link_libraries(Tazza PRIVATE
  TazzaRuntimeCore TazzaEmbedded TazzaCompiler MLIRBytecodeWriter LLVMOrcJIT LLVMJITLink
)
target_link_options(Tazza PRIVATE
  -static-libstdc++
  # The disk cache tells builds apart by this.
  LINKER:--build-id=sha1
  # See jit/StaticObjects.h.
  LINKER:--wrap=__cxa_atexit
  LINKER:--gc-sections,--exclude-libs,ALL,--as-needed,--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
)
target_precompile_headers(Tazza REUSE_FROM TazzaDialect)
# CMake's default definition would not match the precompiled header's flags.
set_target_properties(Tazza PROPERTIES DEFINE_SYMBOL "")
