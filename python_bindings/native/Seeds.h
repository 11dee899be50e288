//===- Seeds.h - Seeds for fills that were given none -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_SEEDS_H
#define TAZZA_PYTHON_SEEDS_H

#include <cstdint>

namespace tazza::python {

/// Restarts the process-wide sequence of seeds. The GIL guards it.
void resetSeeds(uint64_t seed);

uint64_t drawSeed();

} // namespace tazza::python

#endif // TAZZA_PYTHON_SEEDS_H
