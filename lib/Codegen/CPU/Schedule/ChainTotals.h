//===- ChainTotals.h - Reductions across a chain's rows ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_SCHEDULE_CHAINTOTALS_H
#define TAZZA_CODEGEN_CPU_SCHEDULE_CHAINTOTALS_H

#include "Dispatch/Nests.h"

namespace mlir::tazza {

/// One result of a member that reduces across rows. Each task accumulates its
/// own tiles into a part, and a kernel after the chain combines the parts.
class ChainTotal {
public:
  ChainTotal(ImplicitLocOpBuilder &b, OpOperand &output, Size numParts);

  /// Builds a kernel that starts a part, and returns a window onto that part.
  Value startPart(ImplicitLocOpBuilder &b, Size part) const;

  /// Fits a copy of the member to an output that is now such a window.
  static void widenTerms(ImplicitLocOpBuilder &b, OpOperand &output);

  void combineParts(ImplicitLocOpBuilder &b) const;

private:
  Value output;
  Operation *combiner;
  /// In float64 for a float32 sum.
  Value parts;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_SCHEDULE_CHAINTOTALS_H
