# The one library that holds LLVM. It exports the C interface and nothing else,
# so it can share a process with any other copy.
tazza_add_layer(Tazza SHARED
  BuilderAPI.cpp
  CompilerAPI.cpp
  Guard.cpp
  StaticObjects.cpp

  USES TazzaEmbedded TazzaExport TazzaJIT TazzaRuntimeCore
)
target_link_libraries(Tazza PUBLIC TazzaRuntimeHeaders)
target_link_options(Tazza PRIVATE
  -static-libstdc++
  # The disk cache tells builds apart by this.
  LINKER:--build-id=sha1
  # See StaticObjects.h.
  LINKER:--wrap=__cxa_atexit
  LINKER:--gc-sections,--exclude-libs,ALL,--as-needed,--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
)
