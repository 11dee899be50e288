# The extension sees the compiler only through its C interface.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect in a wheel for Python 3.12 or later.
nanobind_add_module(TazzaPython STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tazza
  native/ArrayView.cpp
  native/Arrays.cpp
  native/Callable.cpp
  native/Compiler.cpp
  native/Contents.cpp
  native/DLPack.cpp
  native/DeviceArray.cpp
  native/Dispatcher.cpp
  native/Dynamo.cpp
  native/Errors.cpp
  native/Files.cpp
  native/FrozenMemory.cpp
  native/Guards.cpp
  native/Hooks.cpp
  native/Inputs.cpp
  native/Leaves.cpp
  native/Library.cpp
  native/Module.cpp
  native/NumPy.cpp
  native/Outputs.cpp
  native/Overlaps.cpp
  native/Printing.cpp
  native/ResultMemory.cpp
  native/Seeds.cpp
  native/Signals.cpp
  native/Signature.cpp
  native/Streams.cpp
  native/TorchLibrary.cpp
  native/TorchThreads.cpp
  native/Tree.cpp
  # These need nothing else of the compiler or the runtime.
  ../lib/Files/FileKinds.cpp
  ../lib/Files/OutputFile.cpp
  ../runtime/core/Parker.cpp
  ../tools/support/ProgressLine.cpp
)
# It includes NumPy's headers with other macros than the rest.
set_source_files_properties(native/Module.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(TazzaPython PRIVATE TAZZA_VERSION="${PROJECT_VERSION}")
target_include_directories(TazzaPython PRIVATE ../lib ../runtime)
target_link_libraries(TazzaPython PRIVATE Tazza Python::NumPy ${CMAKE_DL_LIBS})
# Loading the system's C++ library would hide the newer one that PyTorch may bring.
target_link_options(TazzaPython PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set_target_properties(TazzaPython PROPERTIES OUTPUT_NAME _native)

if(SKBUILD)
  # The package's folder is the prefix that the compiler is installed in.
  set_target_properties(TazzaPython PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS TazzaPython DESTINATION . COMPONENT python)
  file(GLOB notice "${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE")
  install(FILES ${notice} RENAME LICENSE.nanobind DESTINATION share/doc/tazza COMPONENT python)
else()
  # A checkout imports the package from its sources.
  set_target_properties(TazzaPython PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tazza")
endif()
