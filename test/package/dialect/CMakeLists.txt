cmake_minimum_required(VERSION 3.20)
project(LoadDialect LANGUAGES C CXX)

find_package(Tazza REQUIRED COMPONENTS Dialect)

add_executable(load Load.cpp)
target_link_libraries(load PRIVATE Tazza::Dialect MLIRFuncDialect MLIRParser)
