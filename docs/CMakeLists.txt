# The op and pass references are generated, and kept in git for readers. The
# target `docs` rewrites them, and `check-docs` fails if they are out of date.

set(here "${CMAKE_CURRENT_BINARY_DIR}")
tazza_tablegen(${here}/ops.raw ../dialect/include/tazza/Dialect/Ops.td -gen-dialect-doc -dialect=tazza)
tazza_tablegen(${here}/passes.raw Passes.td -gen-pass-doc "-I${PROJECT_SOURCE_DIR}/lib")

foreach(page ops passes)
  add_custom_command(OUTPUT ${here}/${page}.md
    COMMAND ${CMAKE_COMMAND} -DPAGE=${here}/${page} -P ${PROJECT_SOURCE_DIR}/cmake/TrimReference.cmake
    DEPENDS ${here}/${page}.raw ${PROJECT_SOURCE_DIR}/cmake/TrimReference.cmake)
  list(APPEND pages ${here}/${page}.md)
  list(APPEND comparisons COMMAND diff -u ${CMAKE_CURRENT_SOURCE_DIR}/${page}.md ${here}/${page}.md)
endforeach()

add_custom_target(docs COMMAND ${CMAKE_COMMAND} -E copy ${pages} ${CMAKE_CURRENT_SOURCE_DIR} DEPENDS ${pages})
add_custom_target(check-docs ${comparisons} DEPENDS ${pages}
  COMMENT "Checking the references; ./dev build docs rewrites them")
