//===- NumPy.h - NumPy's C API ----------------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_NUMPY_H
#define TAZZA_PYTHON_NUMPY_H

#include "ArrayView.h"

// Module.cpp defines and fills the table of functions that all files share.
#ifndef TAZZA_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#define PY_ARRAY_UNIQUE_SYMBOL tazzaNumPyApi
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace tazza::python {

inline bool isArray(nb::handle object) { return PyArray_Check(object.ptr()); }

inline bool isNumPyScalar(nb::handle object) {
  return PyArray_IsScalar(object.ptr(), Generic);
}

/// Requires isArray(object).
inline PyArrayObject *asArray(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

/// Requires isArray(array).
void viewNumPyArray(nb::handle array, ArrayView &view);

/// The NumPy dtype, in native byte order.
nb::handle getNumPyDType(tazza_dtype dtype);

/// A NumPy array on the memory of a view on the host. It must not outlive that.
nb::object borrowAsNumPy(const ArrayView &view);

/// A dense, row-major copy of a view on the host.
nb::object copyOnHost(const ArrayView &view);

/// Copies a NumPy array into a view of its shape. No signal can stop this.
void copyOnHost(nb::handle source, const ArrayView &target);

} // namespace tazza::python

#endif // TAZZA_PYTHON_NUMPY_H
