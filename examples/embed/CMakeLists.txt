cmake_minimum_required(VERSION 3.20)
project(Embed LANGUAGES C)

find_package(Tazza REQUIRED)

add_executable(embed main.c)
target_link_libraries(embed PRIVATE Tazza::JIT)
