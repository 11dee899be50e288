//===- Network.h - Sorts the items in some registers ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SORT_NETWORK_H
#define TAZZA_CODEGEN_CPU_SORT_NETWORK_H

#include "Codegen/CPU/Sort/Items.h"

namespace mlir::tazza {

/// Sorts the lanes of two or more vectors, a power of two, as one sequence.
void sortRegisters(ItemBuilder &items, MutableArrayRef<Item> registers);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SORT_NETWORK_H
