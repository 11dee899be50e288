//===- Buffers.cpp - Views of dense buffers -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Dispatch/Buffers.h"

using namespace mlir;
using namespace mlir::tazza;

Shape tazza::getBufferShape(Value buffer) {
  ValueRange sizes;
  if (auto alloc = buffer.getDefiningOp<memref::AllocOp>())
    sizes = alloc.getDynamicSizes();
  if (auto view = buffer.getDefiningOp<memref::ViewOp>())
    sizes = view.getSizes();
  if (auto view = buffer.getDefiningOp<memref::ReinterpretCastOp>())
    sizes = view.getSizes();
  if (auto window = buffer.getDefiningOp<memref::SubViewOp>())
    sizes = window.getSizes();
  return getMixedSizes(cast<MemRefType>(buffer.getType()).getShape(), sizes);
}

Value tazza::getDenseBuffer(Value buffer) {
  auto window = buffer.getDefiningOp<memref::SubViewOp>();
  return window ? window.getSource() : buffer;
}

Shape tazza::getWindowOrigin(Value buffer) {
  if (auto window = buffer.getDefiningOp<memref::SubViewOp>())
    return getMixedSizes(window.getStaticOffsets(), window.getOffsets());
  return Shape(cast<MemRefType>(buffer.getType()).getRank(), 0);
}

bool tazza::isStrided(Value buffer) {
  auto window = buffer.getDefiningOp<memref::SubViewOp>();
  return window && !window.hasUnitStride();
}

OpFoldResult tazza::toFoldResult(Builder &b, Size size) {
  if (Value value = size.getValue())
    return value;
  return b.getIndexAttr(size.getStatic());
}

Value tazza::createWindow(ImplicitLocOpBuilder &b, Value buffer,
                          ArrayRef<Size> origin, ArrayRef<Size> shape) {
  auto convert = [&](ArrayRef<Size> sizes) {
    return llvm::map_to_vector(
        sizes, [&](Size size) { return toFoldResult(b, size); });
  };
  return memref::SubViewOp::create(b, buffer, convert(origin), convert(shape),
                                   convert(Shape(shape.size(), 1)));
}

Value tazza::getViewedBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<memref::ReinterpretCastOp>())
    buffer = view.getSource();
  return buffer;
}

Value tazza::getWholeBuffer(Value buffer) {
  return getViewedBuffer(getDenseBuffer(buffer));
}

int64_t tazza::getElementBytes(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth() / 8;
}

Value tazza::viewBuffer(ImplicitLocOpBuilder &b, Value buffer,
                        ArrayRef<Size> shape) {
  auto type =
      MemRefType::get(getStaticSizes(shape), getElementTypeOrSelf(buffer));
  if (type == buffer.getType() && getBufferShape(buffer) == shape)
    return buffer;
  return createView(b, buffer, shape);
}

memref::ReinterpretCastOp
tazza::createView(ImplicitLocOpBuilder &b, Value buffer, ArrayRef<Size> shape) {
  auto type =
      MemRefType::get(getStaticSizes(shape), getElementTypeOrSelf(buffer));
  // Strides must be dynamic just where the type has them so.
  SmallVector<int64_t> staticStrides = type.getStridesAndOffset().first;
  SmallVector<Value> strides;
  SizeBuilder math(b);
  for (auto [axis, stride] : llvm::enumerate(staticStrides))
    if (ShapedType::isDynamic(stride))
      strides.push_back(
          math.materialize(math.product(shape.drop_front(axis + 1))));
  return memref::ReinterpretCastOp::create(
      b, type, buffer, /*offsets=*/ValueRange(), getDynamicSizes(shape),
      strides, ArrayRef<int64_t>{0}, type.getShape(), staticStrides);
}

Value tazza::allocateBuffer(ImplicitLocOpBuilder &b, ArrayRef<Size> shape,
                            Type element) {
  return memref::AllocOp::create(
      b, MemRefType::get(getStaticSizes(shape), element),
      getDynamicSizes(shape));
}

Value tazza::createSizeLender(ImplicitLocOpBuilder &b, ArrayRef<Size> shape,
                              Type element) {
  SmallVector<int64_t> strides(shape.size(), 0);
  auto type =
      MemRefType::get(getStaticSizes(shape), element,
                      StridedLayoutAttr::get(b.getContext(), 0, strides));
  return memref::ReinterpretCastOp::create(
      b, type, memref::AllocaOp::create(b, MemRefType::get({}, element)),
      /*offsets=*/ValueRange(), getDynamicSizes(shape),
      /*strides=*/ValueRange(), ArrayRef<int64_t>{0}, type.getShape(), strides);
}

linalg::FillOp tazza::findFill(Value buffer) {
  for (Operation *user : buffer.getUsers())
    if (auto fill = dyn_cast<linalg::FillOp>(user))
      return fill;
  return nullptr;
}
