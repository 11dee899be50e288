add_subdirectory(simt)
add_subdirectory(unit)

find_program(TAZZA_LIT NAMES lit llvm-lit HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(check-lit
  COMMAND "${TAZZA_LIT}" --succinct --verbose "${CMAKE_CURRENT_BINARY_DIR}"
  COMMENT "Running the lit tests"
  USES_TERMINAL
)
add_dependencies(check-lit tazza-compile tazza-opt tazza-run)
