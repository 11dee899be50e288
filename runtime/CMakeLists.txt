add_library(TazzaRuntimeHeaders INTERFACE)
target_include_directories(TazzaRuntimeHeaders INTERFACE include)

add_subdirectory(core)
add_subdirectory(export)
