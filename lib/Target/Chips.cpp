//===- Chips.cpp - The GPUs that code is made for -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Target/Chips.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tazza;

// PTX 8.1 is the first to allow a kernel more than 4 KB of parameters.
static constexpr Chip kChips[] = {
    {"sm_80", 80, "+ptx81", 12010},   {"sm_86", 86, "+ptx81", 12010},
    {"sm_87", 87, "+ptx81", 12010},   {"sm_89", 89, "+ptx81", 12010},
    {"sm_90", 90, "+ptx81", 12010},   {"sm_100", 100, "+ptx86", 12080},
    {"sm_103", 103, "+ptx88", 12090}, {"sm_110", 110, "+ptx90", 13000},
    {"sm_120", 120, "+ptx87", 12080}, {"sm_121", 121, "+ptx88", 12090},
};

const Chip *Chip::lookUp(StringRef name) {
  const Chip *chip = llvm::find_if(
      kChips, [&](const Chip &known) { return known.name == name; });
  return chip == std::end(kChips) ? nullptr : chip;
}

std::string Chip::listNames() {
  return llvm::join(llvm::map_range(kChips, std::mem_fn(&Chip::name)), ", ");
}
