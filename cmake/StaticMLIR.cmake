# Finds MLIR 22 and makes its targets link statically, so that no copy of LLVM
# is shared with the process that loads Tazza.

if(NOT MLIR_DIR AND DEFINED ENV{MLIR_DIR})
  set(MLIR_DIR "$ENV{MLIR_DIR}" CACHE PATH "The folder of MLIRConfig.cmake" FORCE)
endif()
find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "Tazza needs MLIR 22. On Debian, run:\n"
    " apt-get install libmlir-22-dev mlir-22-tools llvm-22 llvm-22-dev clang-22 lld-22 "
    "libzstd-dev zlib1g-dev python3-dev libstdc++-12-dev-arm64-cross\n"
    "Elsewhere, set MLIR_DIR to the folder of MLIRConfig.cmake.")
endif()

foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(libraries)
    list(REMOVE_ITEM libraries LLVM)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
endforeach()

# LLVMSupport would otherwise bring in shared z3, zlib and zstd.
set(support_libraries rt dl m LLVMDemangle)
if(LLVM_ENABLE_ZLIB)
  find_library(TAZZA_ZLIB NAMES libz.a z HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  list(APPEND support_libraries "${TAZZA_ZLIB}")
endif()
if(LLVM_ENABLE_ZSTD)
  find_library(TAZZA_ZSTD NAMES libzstd.a zstd HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  list(APPEND support_libraries "${TAZZA_ZSTD}")
endif()
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")

add_library(TazzaMLIRHeaders INTERFACE)
target_include_directories(TazzaMLIRHeaders SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_compile_options(TazzaMLIRHeaders INTERFACE -fno-exceptions)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(TazzaMLIRHeaders INTERFACE -fno-rtti)
endif()

# tazza_tablegen(<output> <input.td> <mlir-tblgen flags>...)
function(tazza_tablegen output input)
  set(includes ${MLIR_INCLUDE_DIRS} "${PROJECT_SOURCE_DIR}/dialect/include")
  list(TRANSFORM includes PREPEND -I)
  get_filename_component(folder "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${output}"
    COMMAND mlir-tblgen ${ARGN} ${includes} --write-if-changed
            "${CMAKE_CURRENT_SOURCE_DIR}/${input}" -o "${output}" -d "${output}.d"
    DEPENDS "${input}"
    DEPFILE "${output}.d"
    VERBATIM)
endfunction()
