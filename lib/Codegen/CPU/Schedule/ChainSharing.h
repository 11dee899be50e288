//===- ChainSharing.h - Computes costly values once a tile ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SCHEDULE_CHAINSHARING_H
#define TAZZA_CODEGEN_CPU_SCHEDULE_CHAINSHARING_H

#include "Dispatch/RowChains.h"

namespace mlir::tazza {

/// Hands on, through new temporaries, the costly values that several members
/// compute alike. Fusion repeats them to spare memory, which a tile stays out
/// of.
void shareCostlyValues(const RowChain &chain);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SCHEDULE_CHAINSHARING_H
