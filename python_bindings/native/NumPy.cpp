//===- NumPy.cpp - NumPy's arrays as views, and views as arrays -----------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "NumPy.h"

#include "Errors.h"
#include "Hooks.h"

#include <algorithm>
#include <array>
#include <bit>

using namespace tazza;
using namespace tazza::python;

static bool isBFloat16(nb::handle type) {
  // The GIL guards this, and NumPy keeps every registered type alive.
  static nb::handle known;
  if (!type.is(known) &&
      nb::type_name(type).c_str() == std::string_view("ml_dtypes.bfloat16"))
    known = type;
  return type.is(known);
}

/// Ignores the byte order.
static tazza_dtype getDType(PyArrayObject *array) {
  int type = PyArray_TYPE(array);
  if (PyTypeNum_ISINTEGER(type)) {
    tazza_dtype narrowest = PyTypeNum_ISSIGNED(type) ? TAZZA_INT8 : TAZZA_UINT8;
    return narrowest + std::countr_zero<size_t>(PyArray_ITEMSIZE(array));
  }
  switch (type) {
  case NPY_BOOL:
    return TAZZA_BOOL;
  case NPY_HALF:
    return TAZZA_FLOAT16;
  case NPY_FLOAT:
    return TAZZA_FLOAT32;
  case NPY_DOUBLE:
    return TAZZA_FLOAT64;
  default:
    PyArray_Descr *descriptor = PyArray_DESCR(array);
    if (isBFloat16(reinterpret_cast<PyObject *>(descriptor->typeobj)))
      return TAZZA_BFLOAT16;
    refuse(TAZZA_ERROR_TYPE,
           "the dtype {} is not supported; use bool, an integer or a float of "
           "up to 64 bits",
           nb::handle(reinterpret_cast<PyObject *>(descriptor)));
  }
}

void python::viewNumPyArray(nb::handle array, ArrayView &view) {
  PyArrayObject *source = asArray(array);
  view.object = nb::borrow(array);
  view.data = PyArray_BYTES(source);
  view.dtype = getDType(source);
  view.isWritable = PyArray_ISWRITEABLE(source);
  view.isByteSwapped = PyArray_ISBYTESWAPPED(source);
  view.setRank(PyArray_NDIM(source));
  for (int axis = 0; axis < view.rank; ++axis) {
    view.sizes[axis] = PyArray_DIM(source, axis);
    view.strides[axis] = PyArray_STRIDE(source, axis);
  }
}

nb::handle python::getNumPyDType(tazza_dtype dtype) {
  static std::array<nb::handle, TAZZA_FLOAT64 + 1> known;
  if (!known[dtype])
    known[dtype] = getHook("from_code")(dtype).release();
  return known[dtype];
}

static PyArray_Descr *newDescriptor(tazza_dtype dtype, bool isByteSwapped) {
  nb::object descriptor = nb::borrow(getNumPyDType(dtype));
  if (isByteSwapped)
    descriptor = descriptor.attr("newbyteorder")();
  return reinterpret_cast<PyArray_Descr *>(descriptor.release().ptr());
}

nb::object python::borrowAsNumPy(const ArrayView &view) {
  return own(PyArray_NewFromDescr(
      &PyArray_Type, newDescriptor(view.dtype, view.isByteSwapped), view.rank,
      view.sizes, view.strides, view.data,
      view.isWritable ? NPY_ARRAY_WRITEABLE : 0, /*obj=*/nullptr));
}

static nb::object allocateLike(nb::handle source, tazza_dtype dtype) {
  try {
    return own(PyArray_NewLikeArray(
        asArray(source), NPY_CORDER,
        newDescriptor(dtype, /*isByteSwapped=*/false), /*subok=*/0));
  } catch (const nb::python_error &error) {
    raiseFrom(error, TAZZA_ERROR_MEMORY,
              "cannot make a dense copy of an array");
  }
}

/// NumPy's own copy is deaf to Ctrl-C, and may take many seconds.
static void copyInPieces(nb::handle target, nb::handle source) {
  constexpr npy_intp kMaxPieceBytes = 16 << 20;
  if (PyArray_NBYTES(asArray(target)) <= kMaxPieceBytes) {
    if (PyArray_CopyInto(asArray(target), asArray(source)) < 0)
      throw nb::python_error();
    return;
  }
  npy_intp length = PyArray_DIM(asArray(target), 0), half = length / 2;
  auto copyPart = [&](nb::handle index) {
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
    copyInPieces(nb::object(target[index]), nb::object(source[index]));
  };
  if (length == 1)
    return copyPart(nb::int_(0));
  copyPart(nb::slice(half));
  copyPart(nb::slice(half, length));
}

nb::object python::copyOnHost(const ArrayView &view) {
  nb::object source = borrowAsNumPy(view);
  nb::object copy = allocateLike(source, view.dtype);
  copyInPieces(copy, source);
  return copy;
}

void python::copyOnHost(nb::handle source, const ArrayView &target) {
  nb::object array = borrowAsNumPy(target);
  if (PyArray_CopyInto(asArray(array), asArray(source)) < 0)
    throw nb::python_error();
}
