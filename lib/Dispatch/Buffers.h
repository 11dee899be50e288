//===- Buffers.h - Views of dense buffers -----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DISPATCH_BUFFERS_H
#define TAZZA_DISPATCH_BUFFERS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tazza/Dialect/Size.h"

namespace mlir::tazza {

/// The sizes of a buffer, as the values that it was made with. Sizes that it
/// takes a `memref.dim` to learn are unknown.
Shape getBufferShape(Value buffer);

/// The dense buffer that `buffer` is a window onto, or else itself.
Value getDenseBuffer(Value buffer);

/// Where in its dense buffer a window starts.
Shape getWindowOrigin(Value buffer);

/// Whether a buffer is a window that steps over elements.
bool isStrided(Value buffer);

Value createWindow(ImplicitLocOpBuilder &b, Value buffer, ArrayRef<Size> origin,
                   ArrayRef<Size> shape);

OpFoldResult toFoldResult(Builder &b, Size size);

/// The argument, constant or allocation that `buffer` views the start of.
Value getViewedBuffer(Value buffer);

/// The same for a buffer that may be a window.
Value getWholeBuffer(Value buffer);

/// The bytes in a scalar, or in each element of a buffer.
int64_t getElementBytes(Value value);

/// Views the start of a dense buffer with another shape.
Value viewBuffer(ImplicitLocOpBuilder &b, Value buffer, ArrayRef<Size> shape);

/// The same, but always a new value.
memref::ReinterpretCastOp createView(ImplicitLocOpBuilder &b, Value buffer,
                                     ArrayRef<Size> shape);

Value allocateBuffer(ImplicitLocOpBuilder &b, ArrayRef<Size> shape,
                     Type element);

/// An input that only lends its sizes to a nest, so all of it is one element.
Value createSizeLender(ImplicitLocOpBuilder &b, ArrayRef<Size> shape,
                       Type element);

/// The fill that starts a reduction into `buffer`, if there is one.
linalg::FillOp findFill(Value buffer);

} // namespace mlir::tazza

#endif // TAZZA_DISPATCH_BUFFERS_H
