//===- DeviceArray.h - Tazza's own arrays on CUDA devices -------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_DEVICEARRAY_H
#define TAZZA_PYTHON_DEVICEARRAY_H

#include "ArrayView.h"

namespace tazza::python {

/// The CUstream that a number stands for, with one name for the default.
inline void *toStream(intptr_t number) {
  constexpr intptr_t kLegacyDefault = 1;
  return number == kLegacyDefault ? nullptr : reinterpret_cast<void *>(number);
}

/// Returns false, and sets nothing, unless `object` is a DeviceArray.
bool viewDeviceArray(nb::handle object, ArrayView &view);

/// A new DeviceArray laid out like `tensor`, which is dense in some order. It
/// is freed in the order of its stream.
nb::object allocateOnDevice(Place place, const tazza_tensor &tensor);

/// A DeviceArray on the memory of `view`, which it keeps alive.
nb::object wrapOnDevice(const ArrayView &view);

/// A DeviceArray that holds a copy of a tensor on the host.
nb::object upload(Place place, const tazza_tensor &tensor);

/// A NumPy array that holds a copy of a dense, row-major view. This waits.
nb::object download(const ArrayView &view);

} // namespace tazza::python

#endif // TAZZA_PYTHON_DEVICEARRAY_H
