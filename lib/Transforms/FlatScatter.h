//===- FlatScatter.h - A scatter along one of many axes ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_FLATSCATTER_H
#define TAZZA_TRANSFORMS_FLATSCATTER_H

#include "Transforms/SizeAnalysis.h"
#include "tazza/Dialect/Ops.h"

namespace mlir::tazza {

/// The transpose of a gather: a `tazza.scatter_add`, which has three axes,
/// between reshapes that flatten and restore those around `axis`.
struct FlatScatter {
  /// From either reshape.
  static std::optional<FlatScatter> match(ReshapeOp op, SizeAnalysis &sizes);

  /// Builds the sums anew from permuted `terms`, for a result in `order`.
  Value rebuild(Composer &c, Value terms, ArrayRef<int64_t> order);

  ReshapeOp flatten;
  ScatterAddOp scatter;
  ReshapeOp restore;
  int64_t axis;
};

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_FLATSCATTER_H
