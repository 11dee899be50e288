//===- Packing.h - Packs buffers by their lifetimes -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_PACKING_H
#define TAZZA_DISPATCH_PACKING_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// Places allocations of one block of ops in one piece of memory. Those that
/// are never live together share space.
class Packer {
public:
  explicit Packer(Block &block);

  /// Where an op stood in the block when the packer was made.
  int64_t getTime(Operation *op) const { return times.lookup_or(op, -1); }

  /// Computes the size of the memory ahead of `anchor`, moving there the
  /// arithmetic that it needs, and has `provide` supply it. The allocations
  /// become views of it. `anchor` is one of them, or an op with an effect.
  LogicalResult
  pack(Operation *anchor, ArrayRef<memref::AllocOp> allocs,
       function_ref<Value(ImplicitLocOpBuilder &, Size bytes)> provide);

  /// The times of its first and last use.
  std::pair<int64_t, int64_t> findLifetime(memref::AllocOp alloc) const;

private:
  Block &block;
  DenseMap<Operation *, int64_t> times;
};

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_PACKING_H
