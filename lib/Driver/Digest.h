//===- Digest.h - What decides an object's bytes ----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DRIVER_DIGEST_H
#define TAZZA_DRIVER_DIGEST_H

#include "Driver/Pipelines.h"
#include "tazza/Dialect/Ops.h"
#include "llvm/Support/BLAKE3.h"

namespace mlir::tazza {

/// Covers this library's build, the options and some IR.
using Digest = llvm::BLAKE3Result<>;

/// Whether digests tell builds apart. The library may have lost its build ID.
bool hasBuildID();

/// It covers the module's locations, which error messages embed, and the names
/// and types of its resources, but not their data.
Digest getDigest(ModuleOp program, const CompileOptions &options);

/// It leaves out the kernel's name and locations.
Digest getDigest(KernelOp kernel, const CompileOptions &options);

} // namespace mlir::tazza

#endif // TAZZA_DRIVER_DIGEST_H
