//===- Winograd.h - Convolves by Winograd's method --------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// F(2x2, 3x3) gives a *patch* of 2x2 results from 16 products where there were
// 36. Inputs and filters are transformed into 16 *planes*, each plane is a
// matrix product over the channels, and a last transform gives the results.
// None takes an input from outside its own window, so each keeps its accuracy.
// Bytes are transformed in 16 bits, and their sums are exact.

#ifndef TAZZA_CODEGEN_CPU_TILES_WINOGRAD_H
#define TAZZA_CODEGEN_CPU_TILES_WINOGRAD_H

#include "Codegen/CPU/Tiles/Feeds.h"
#include "Codegen/CPU/Tiles/Sums.h"

namespace mlir::tazza {

class Winograd {
public:
  /// Allocates the planes of `numTasks` tasks.
  Winograd(BlockedNest &nest, FactorFeed &inputs, FactorFeed &filters,
           Size numTasks);

  /// Sums the current block of channels, on top of those before if `isResumed`.
  void accumulate(Size task, Size isResumed);
  /// Stores those of the block's sums that are finite, and returns whether any
  /// is not. The transforms may have made NaN of an infinity, or overflowed.
  Size finish(Size task, SumStore &store);

private:
  /// Sixteen matrices for each task, in a buffer of rank 1.
  struct Planes {
    Value memory;
    Size pitch, planeStride;
  };
  Planes allocate(Size numRows, Size numColumns, Size numTasks, Type element);
  Size locate(const Planes &planes, Size task, Size plane, Size row,
              Size column);
  Value load(Value memory, Size offset);
  /// For the transforms, which take a register of a factor at a time.
  Value loadFactor(Value memory, Size offset);
  void storeFactor(Value vector, Value memory, Size offset);

  Shape countPatches(Size BlockedNest::Loop::*length);
  /// Moves the row loops to the first result of each patch in turn.
  void forEachPatch(function_ref<void(Size)> body);
  /// Moves `count` results on from there along an axis of the image, but at
  /// most `margin` past the block's last.
  Size getPosition(unsigned axis, Size first, int64_t count, int64_t margin);

  void transformInputs(Size task);
  void transformFilters(Size task, Size column, int64_t numVectors);
  void multiplyPlanes(Size task, Size column, int64_t numVectors,
                      Size isResumed);

  BlockedNest &nest;
  ImplicitLocOpBuilder &b;
  SizeBuilder &math;
  FactorFeed &inputs, &filters;
  /// The loops of the image's two axes and of their taps, and of the channels.
  LoopList image, taps;
  unsigned channels;
  bool hasBytes;
  int64_t numLanes, numFactorLanes;
  Planes inputPlanes, filterPlanes, sumPlanes;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_TILES_WINOGRAD_H
