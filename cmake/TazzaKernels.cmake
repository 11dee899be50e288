# tazza_add_kernels(<target> <file.mlir> [NAME <name>] [TARGETS <target>...] [SHARED])
#
# Compiles the file's public functions to <name>.h and a library, and gives both to <target>.
# If there is no such target, it becomes a library that others can link to.

function(tazza_add_kernels target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg SHARED NAME TARGETS)
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    list(JOIN ARGN " " options)
    message(FATAL_ERROR "tazza_add_kernels takes a target, one file, and then "
      "[NAME <name>] [TARGETS <target>...] [SHARED], not '${options}'.")
  endif()
  get_filename_component(file "${file}" ABSOLUTE)
  if(NOT DEFINED arg_NAME)
    get_filename_component(arg_NAME "${file}" NAME_WLE)
  endif()
  if(NOT DEFINED arg_TARGETS AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(arg_TARGETS aarch64)
  endif()

  string(MAKE_C_IDENTIFIER "${target}_${arg_NAME}_kernels" step)
  if(TARGET ${step})
    message(FATAL_ERROR
      "${target} already has kernels named '${arg_NAME}'. Give those of ${file} another NAME.")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${step}.tazza")
  set(library "${folder}/lib${arg_NAME}.a")
  set(linker "")
  list(TRANSFORM arg_TARGETS PREPEND --target= OUTPUT_VARIABLE options)
  if(arg_SHARED)
    set(library "${folder}/lib${arg_NAME}.so")
    list(APPEND options --shared)
    if(CMAKE_C_COMPILER)
      set(linker "CC=${CMAKE_C_COMPILER}")
    endif()
  endif()
  add_custom_command(OUTPUT "${library}" "${folder}/${arg_NAME}.h"
    COMMAND "${CMAKE_COMMAND}" -E env ${linker}
            "$<TARGET_FILE:Tazza::tazza-compile>" "${file}" -o "${folder}/${arg_NAME}" ${options}
    DEPENDS "${file}" "$<TARGET_FILE:Tazza::JIT>"
    COMMENT "Compiling the kernels of ${file}"
    VERBATIM)
  add_custom_target(${step} DEPENDS "${library}")

  if(NOT TARGET ${target})
    add_library(${target} INTERFACE)
  endif()
  add_dependencies(${target} ${step})
  get_target_property(type ${target} TYPE)
  set(scopes INTERFACE_ "")
  if(type STREQUAL "INTERFACE_LIBRARY")
    set(scopes INTERFACE_)
  endif()
  # target_link_libraries would tie the caller to one of its two signatures.
  foreach(scope IN LISTS scopes)
    set_property(TARGET ${target} APPEND PROPERTY ${scope}INCLUDE_DIRECTORIES
      "$<BUILD_INTERFACE:${folder}>")
    set_property(TARGET ${target} APPEND PROPERTY ${scope}LINK_LIBRARIES
      "${library}" -pthread m ${CMAKE_DL_LIBS})
  endforeach()
endfunction()
