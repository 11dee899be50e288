//===- WrappedRows.cpp - Several short rows in one vector -----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Codegen/CPU/Emit/WrappedRows.h"

using namespace mlir;
using namespace mlir::tazza;

bool WrappedRows::isPossible(LoopNest &nest, const LoopNest::Loop &rows) {
  const LoopNest::Loop &columns = nest.getVectorLoop();
  if (columns.extent.getConstant() || nest.numPacked > 1 ||
      nest.kernel.hasIndexSemantics())
    return false;
  return llvm::all_of(nest.analysis.getAccesses(), [&](const Access &access) {
    const Stride &down = access.offset.strides[rows.dims.back()];
    Stride across = access.offset.strides[columns.dims.back()];
    bool isContiguous = across == 1;
    for (int64_t dim : columns.dims)
      across = across * nest.analysis.getExtents()[dim];
    return access.offset.opaque.none() &&
           (down.isZero() || (isContiguous && down == across));
  });
}

WrappedRows::WrappedRows(LoopNest &nest, LoopNest::Loop &rows)
    : nest(nest), rows(rows), columns(nest.getVectorLoop()),
      rowsPerVector(
          nest.math.div(nest.numSteps, nest.math.max(columns.extent, 1))) {}

Size WrappedRows::isWorthwhile() const {
  return nest.math.less(1, rowsPerVector);
}

LaneMask WrappedRows::getMask(Size row, Size end) const {
  SizeBuilder &math = nest.math;
  Size count = math.min(rowsPerVector, math.sub(end, row));
  return LaneBuilder(nest.b, nest.numSteps)
      .getPrefixMask(math.mul(count, columns.extent));
}

Vectorizer WrappedRows::at(Size row, LaneMask mask) const {
  ImplicitLocOpBuilder &b = nest.b;
  SizeBuilder &math = nest.math;
  rows.position = row;
  columns.position = 0;

  // Vectors have no division, but for so few lanes a product is as exact.
  constexpr int64_t kScale = 1 << 16;
  LaneBuilder lanes(b, nest.numSteps);
  auto spread = [&](Size size) { return lanes.splat(math.materialize(size)); };
  Value lane = lanes.toVector(lanes.count(0));
  Value scaled = arith::MulIOp::create(
      b, lane, spread(math.ceilDiv(kScale, columns.extent)));
  Value rowOfLane = arith::DivUIOp::create(b, scaled, spread(kScale));
  Value column = arith::SubIOp::create(
      b, lane, arith::MulIOp::create(b, rowOfLane, spread(columns.extent)));

  Vectorizer body = nest.at(mask), repeating = nest.at({});
  repeating.setIndex(columns.dims.back(), Lanes::varying(column));
  for (const Access &access : nest.analysis.getAccesses())
    if (!access.isStore && !access.offset.dependsOn(rows.dims.back()) &&
        access.offset.dependsOn(columns.dims.back()))
      body.bind(access.element,
                Lanes::varying(repeating.emitAlone(access.element)));
  return body;
}
