# tazza_add_kernels(<target> <file> [NAME <name>] [TARGETS <target>...] [SHARED]
#                   [SIZES <name>=<size>...] [PYTHON <program>] [DEPENDS <file>...])
#
# Compiles a .mlir file's public functions, or a .onnx model, to <name>.h and a library, and gives
# both to <target>. If there is no such target, it becomes a library that others can link to.

# Sets `python` to `wanted`, or else to the project's Python, and `modules` to files that an
# upgrade of Tazza there replaces.
function(_tazza_find_importer wanted)
  foreach(variable IN ITEMS Tazza_PYTHON Python3_EXECUTABLE Python_EXECUTABLE)
    if(NOT wanted)
      set(wanted "${${variable}}")
    endif()
  endforeach()
  if(NOT wanted)
    set(wanted python3)
  endif()
  set(probe [[
import sys, tazza, onnx, tazza.onnx
print(sys.executable, tazza._native.__file__, tazza.onnx.__file__, sep=';', end='')
]])
  execute_process(COMMAND "${wanted}" -c "${probe}" WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    RESULT_VARIABLE status OUTPUT_VARIABLE found ERROR_VARIABLE errors
    ERROR_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    string(REGEX REPLACE ".*\n" "" reason "${errors}")
    if(NOT reason)
      set(reason "${status}")
    endif()
    message(FATAL_ERROR "A .onnx model needs a Python that has tazza and onnx, but '${wanted}' "
      "failed: ${reason}\nInstall tazza[onnx] there, or name another with -DTazza_PYTHON=<program>.")
  endif()
  list(POP_FRONT found python)
  set(python "${python}" PARENT_SCOPE)
  set(modules "${found}" PARENT_SCOPE)
endfunction()

function(tazza_add_kernels target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg SHARED "NAME;PYTHON" "TARGETS;SIZES;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR DEFINED arg_KEYWORDS_MISSING_VALUES)
    list(JOIN ARGN " " options)
    message(FATAL_ERROR "tazza_add_kernels takes a target, one file, and then "
      "[NAME <name>] [TARGETS <target>...] [SHARED] [SIZES <name>=<size>...] [PYTHON <program>] "
      "[DEPENDS <file>...], not '${options}'.")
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

  string(TOLOWER "${file}" lower)
  if(lower MATCHES "\\.onnx$")
    _tazza_find_importer("${arg_PYTHON}")
    set(compiler "${python}" -m tazza.onnx)
    list(TRANSFORM arg_SIZES PREPEND --size=)
    list(APPEND options ${arg_SIZES})
  elseif(DEFINED arg_SIZES OR DEFINED arg_PYTHON)
    message(FATAL_ERROR "SIZES and PYTHON are for a .onnx model, which ${file} is not.")
  else()
    set(compiler "$<TARGET_FILE:Tazza::tazza-compile>")
    set(modules "$<TARGET_FILE:Tazza::JIT>")
  endif()
  add_custom_command(OUTPUT "${library}" "${folder}/${arg_NAME}.h"
    COMMAND "${CMAKE_COMMAND}" -E env ${linker}
            ${compiler} "${file}" -o "${folder}/${arg_NAME}" ${options}
    DEPENDS "${file}" ${modules} ${arg_DEPENDS}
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
