//===- Chips.h - The GPUs that code is made for -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TARGET_CHIPS_H
#define TAZZA_TARGET_CHIPS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::tazza {

inline constexpr StringLiteral kGPUTriple = "nvptx64-nvidia-cuda";

struct Chip {
  /// Null if there is no such chip. LLVM would end the process over one.
  static const Chip *lookUp(StringRef name);
  /// The names of all chips, for a message.
  static std::string listNames();

  StringLiteral name;
  int32_t computeCapability;
  /// As LLVM's features spell it, and the first driver that takes it.
  StringLiteral ptxVersion;
  int32_t driverVersion;
};

} // namespace mlir::tazza

#endif // TAZZA_TARGET_CHIPS_H
