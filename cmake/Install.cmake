# The component `compiler` works without LLVM, and `dialect` is for other MLIR projects.
# The folders are fixed, as the tools and the CMake package find the rest by relative paths.

set(tools tazza-compile tazza-opt tazza-run)
set_target_properties(${tools} PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib"
  BUILD_WITH_INSTALL_RPATH ON)
set_property(TARGET ${tools} APPEND PROPERTY LINK_OPTIONS -static-libstdc++)

install(TARGETS ${tools} DESTINATION bin COMPONENT compiler)
install(TARGETS Tazza DESTINATION lib COMPONENT compiler)
install(DIRECTORY runtime/include/tazza DESTINATION include COMPONENT compiler)

install(FILES LICENSE DESTINATION share/doc/tazza COMPONENT compiler)
# libTazza.so holds zstd, whose notice must go with it.
install(FILES /usr/share/doc/libzstd-dev/copyright RENAME LICENSE.zstd OPTIONAL
  DESTINATION share/doc/tazza COMPONENT compiler)

include(CMakePackageConfigHelpers)
set(package "${PROJECT_BINARY_DIR}/package")
get_target_property(dialect_libraries TazzaDialect LINK_LIBRARIES)
list(REMOVE_ITEM dialect_libraries TazzaMLIRHeaders)
configure_file(cmake/TazzaConfig.cmake.in "${package}/TazzaConfig.cmake" @ONLY)
# A cross build, whatever the size of its pointers, runs this machine's tools.
write_basic_package_version_file("${package}/TazzaConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES
  "${package}/TazzaConfig.cmake"
  "${package}/TazzaConfigVersion.cmake"
  cmake/TazzaKernels.cmake
  DESTINATION lib/cmake/Tazza COMPONENT compiler)

install(TARGETS TazzaDialect DESTINATION lib COMPONENT dialect)
install(DIRECTORY dialect/include/tazza "${PROJECT_BINARY_DIR}/dialect/include/tazza"
  DESTINATION include COMPONENT dialect PATTERN "*.d" EXCLUDE)
