//===- tazza-opt.cpp - Runs passes on a module ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "tazza/compiler.h"

int main(int argc, char **argv) { return tazza_opt_main(argc, argv); }
