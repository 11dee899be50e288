# The extension sees the compiler only through its C interface.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(TazzaPython NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tazza
  native/ArrayView.cpp
  native/Arrays.cpp
  native/Callable.cpp
  native/Compiler.cpp
  native/DLPack.cpp
  native/DeviceArray.cpp
  native/Dispatcher.cpp
  native/Errors.cpp
  native/Inputs.cpp
  native/Leaves.cpp
  native/Library.cpp
  native/Module.cpp
  native/NumPy.cpp
  native/Outputs.cpp
  native/ResultMemory.cpp
  native/Seeds.cpp
  native/Signature.cpp
  native/Streams.cpp
  native/TorchLibrary.cpp
)
target_compile_definitions(TazzaPython PRIVATE TAZZA_VERSION="${PROJECT_VERSION}")
target_link_libraries(TazzaPython PRIVATE Tazza Python::NumPy)
# Loading the system's C++ library would hide the newer one that PyTorch may bring.
target_link_options(TazzaPython PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set_target_properties(TazzaPython PROPERTIES OUTPUT_NAME _native INSTALL_RPATH "$ORIGIN")

install(TARGETS TazzaPython Tazza LIBRARY DESTINATION tazza COMPONENT python NAMELINK_SKIP)

if(NOT SKBUILD)
  # A checkout imports the package from its sources.
  set_target_properties(TazzaPython PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tazza")
endif()
