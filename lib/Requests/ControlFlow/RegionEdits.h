//===- RegionEdits.h - Reads and extends ops with regions -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_REQUESTS_CONTROLFLOW_REGIONEDITS_H
#define TAZZA_REQUESTS_CONTROLFLOW_REGIONEDITS_H

#include "Transforms/SizeAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "tazza/Dialect/Regions.h"

namespace mlir::tazza {

/// The regions that make the results of a branch, a loop or a checkpoint. Any
/// other op has none.
MutableArrayRef<Region> getBodies(Operation *op);

/// The carries that a loop's body takes. Any other op has none.
ValueRange getCarries(Operation *op);

// The next functions extend an op in place, but for its results, which only a
// new op can have more of.

/// Adds a carry to either kind of loop. Until it is set, it does not change.
BlockArgument addCarry(Operation *loop, Value init, Type type);
OpOperand &getNextCarry(BlockArgument carry);

BlockArgument addSequence(ForiLoopOp loop, Value sequence, Type rowType);

/// Whether a value of the body is a row of a sequence, or of an output.
bool isStacked(ForiLoopOp loop, Value value);
/// Makes it an output, unless it is stacked.
void stack(ForiLoopOp loop, Value value);
/// That sequence or output, once the loop has its results.
Value getStack(ForiLoopOp loop, Value value);

/// Appends to what a region yields.
void addYielded(Region &region, Value value);

/// The type of the result at a position, by what the op yields there.
Type getYieldedType(Operation *op, unsigned position);

/// Builds, ahead of `op`, one like it that takes over its regions and has
/// results of the given types.
Operation *rebuild(OpBuilder &builder, Operation *op, TypeRange types);

/// The same, with a further result for each further value that is yielded.
Operation *rebuildWithAllResults(OpBuilder &builder, Operation *op);

/// Clones an op that has run before, without the checks and prints that it made
/// then. Gives null if it is one of those.
Operation *cloneQuietly(OpBuilder &builder, Operation &op, IRMapping &mapping);

/// Replaces a variable, a checkpoint or a custom rule's op by what it computes.
void dissolve(Operation *op);

} // namespace mlir::tazza

#endif // TAZZA_REQUESTS_CONTROLFLOW_REGIONEDITS_H
