# This needs no LLVM, so the tools and the Python extension share it with the compiler.
add_library(TazzaFiles STATIC FileKinds.cpp OutputFile.cpp)
target_include_directories(TazzaFiles PUBLIC ..)
set_target_properties(TazzaFiles PROPERTIES TAZZA_VISIBLE_FOLDERS Files)
