# Makes every generated header and checks the layers, but compiles nothing.
add_custom_target(generated-headers)
add_dependencies(generated-headers TazzaDialectGenerated)

# tazza_add_layer(<name> <source>... [SHARED] [USES <library>...] [LINKS <library>...])
#
# Makes the library of the current folder of lib/, and the passes of its Passes.td. Its files may
# include the headers of what it USES, directly or not, and the build fails if they include another
# folder's. LINKS names LLVM's and MLIR's libraries.
function(tazza_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer SHARED "" "USES;LINKS")
  set(root "${PROJECT_SOURCE_DIR}/lib")
  file(RELATIVE_PATH folder "${root}" "${CMAKE_CURRENT_SOURCE_DIR}")

  set(visible ${folder})
  foreach(used IN LISTS layer_USES)
    get_property(folders TARGET ${used} PROPERTY TAZZA_VISIBLE_FOLDERS)
    list(APPEND visible ${folders})
  endforeach()
  list(REMOVE_DUPLICATES visible)
  file(GLOB_RECURSE headers *.h)
  set(script "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake")
  add_custom_command(OUTPUT includes.checked
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}" "-DVISIBLE=${visible}"
            -P "${script}"
    COMMAND "${CMAKE_COMMAND}" -E touch includes.checked
    DEPENDS ${layer_UNPARSED_ARGUMENTS} ${headers} "${script}"
    COMMENT "Checking what lib/${folder} includes"
    VERBATIM)

  set(generated "${PROJECT_BINARY_DIR}/lib/include")
  set(made includes.checked)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/Passes.td")
    get_filename_component(group "${folder}" NAME)
    tazza_tablegen("${generated}/${folder}/Passes.h.inc" Passes.td -gen-pass-decls -name ${group})
    list(APPEND made "${generated}/${folder}/Passes.h.inc")
  endif()

  # As sources of the library, these would wait until all that it uses is built.
  add_custom_target(${name}Generated DEPENDS ${made})
  add_dependencies(generated-headers ${name}Generated)

  if(layer_SHARED)
    add_library(${name} SHARED ${layer_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE ${layer_USES} ${layer_LINKS})
    # CMake's default definition would not match the precompiled header's flags.
    set_target_properties(${name} PROPERTIES DEFINE_SYMBOL "")
  else()
    add_library(${name} STATIC ${layer_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
    target_include_directories(${name} PUBLIC "${root}")
    target_include_directories(${name} SYSTEM PUBLIC "${generated}")
  endif()
  add_dependencies(${name} ${name}Generated)
  set_target_properties(${name} PROPERTIES TAZZA_VISIBLE_FOLDERS "${visible}")
  target_precompile_headers(${name} REUSE_FROM TazzaDialect)
endfunction()
