//===- BlockBuffers.h - Gives the tensors of a block buffers ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each tensor that a block yields has a home: a result of the function, the
// argument that it updates, a loop's carry or a branch's result. An op writes
// straight to the home that its result is bound for, if nothing still needs
// what lies there. Whatever has ended up elsewhere is copied when the block
// ends.

#ifndef TAZZA_DISPATCH_BLOCKBUFFERS_H
#define TAZZA_DISPATCH_BLOCKBUFFERS_H

#include "Dispatch/TensorBuffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace mlir::tazza {

struct Home {
  Home(Value buffer, Value occupant, Value yielded)
      : buffer(buffer), current(buffer), occupant(occupant), yielded(yielded) {}

  Value buffer;
  /// Where the contents are. After a loop that swaps, that may be elsewhere.
  Value current;
  /// The latest tensor to lie here, if any has.
  Value occupant;
  Value yielded;
  /// The ops up to this one must leave the buffer alone.
  Operation *lockedUntil = nullptr;
  /// A loop can exchange two buffers in place of a copy. `spare` is then set to
  /// the one that holds what is yielded.
  bool maySwap = false;
  memref::AllocOp spare;
};

class BlockBuffers {
public:
  BlockBuffers(Block &block, TensorBuffers &buffers,
               MutableArrayRef<Home> homes);

  /// Converts the ops, and brings home what is yielded.
  LogicalResult run();

private:
  struct Place {
    Value buffer;
    Home *home = nullptr;
  };

  LogicalResult convert(Operation *op);
  void convertNest(DestinationStyleOpInterface nest);
  Value convertOutput(DestinationStyleOpInterface nest, OpOperand &output);
  bool writeSlice(linalg::GenericOp nest, OpOperand &output,
                  MutableArrayRef<Value> operands,
                  MutableArrayRef<AffineMap> maps);
  void bringHome();

  // In FlowBuffers.cpp.
  LogicalResult convertLoop(Operation *loop);
  LogicalResult convertBranch(scf::IfOp branch);
  Home placeBranchResult(scf::IfOp branch, OpResult result, const Shape &shape,
                         DenseSet<Value> &taken);

  /// Whether `op` may overwrite the tensor, if nothing needs that afterwards.
  bool mayTake(Value tensor, Operation *op) const;
  /// The home that `result` is bound for, if `op` may write there.
  Home *findOpenHome(Value result, Operation *op) const;
  /// A buffer for `op` to write `result` to. If that is through `output`, it
  /// may be one that `op` reads.
  Place findFreshPlace(Value result, const Shape &shape, Operation *op,
                       OpOperand *output = nullptr);
  Place getPlace(Value tensor);
  /// A buffer that holds `input`, for its op to turn into `result`.
  Value placeUpdate(OpOperand &input, Value result);
  void settle(Value result, Place place);

  Block &block;
  TensorBuffers &buffers;
  ImplicitLocOpBuilder &b;
  MutableArrayRef<Home> homes;
  /// The home that each tensor is bound for, and the one that it lies in.
  DenseMap<Value, Home *> destinations, locations;
};

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_BLOCKBUFFERS_H
