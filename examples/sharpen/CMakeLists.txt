cmake_minimum_required(VERSION 3.20)
project(Sharpen LANGUAGES C)

find_package(Tazza REQUIRED)

add_executable(sharpen main.c pgm.c)
tazza_add_kernels(sharpen filters.mlir)
