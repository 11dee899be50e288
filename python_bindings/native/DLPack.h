//===- DLPack.h - The DLPack protocol ---------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_DLPACK_H
#define TAZZA_PYTHON_DLPACK_H

#include "ArrayView.h"

#include <nanobind/ndarray.h>

#include <functional>

namespace tazza::python::dlpack {

using Tensor = nb::dlpack::dltensor;

/// The start of DLPackExchangeAPI: C functions that a library may offer in
/// place of its `__dlpack__`. They return 0, or set a Python error.
struct ExchangeApi {
  /// Null unless `type` has one that is of use.
  static const ExchangeApi *find(nb::handle type);

  uint32_t majorVersion;
  uint32_t minorVersion;
  const ExchangeApi *previous;
  void *allocate;
  void *exportOwned;
  void *importOwned;
  int (*exportBorrowed)(void *array, Tensor *tensor);
  int (*getCurrentStream)(int32_t deviceType, int32_t device, void **stream);
};

/// Sets the memory, layout and device of `view`.
void readTensor(const Tensor &tensor, ArrayView &view);

/// As above, from what `__dlpack__` returned, which becomes the view's owner.
void readCapsule(nb::object capsule, ArrayView &view);

/// What `__dlpack__` returns for a view on a device. `onReturn`, if set, is
/// called on any thread, when the consumer lets go of the memory.
nb::object makeCapsule(const ArrayView &view, bool isVersioned,
                       std::function<void()> onReturn);

} // namespace tazza::python::dlpack

#endif // TAZZA_PYTHON_DLPACK_H
