//===- OptMain.h - The whole of tazza-opt -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_OPTMAIN_H
#define TAZZA_DRIVER_OPTMAIN_H

namespace mlir::tazza {

/// Returns the exit status.
int runOptMain(int argc, char **argv);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_OPTMAIN_H
