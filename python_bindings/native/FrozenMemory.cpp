//===- FrozenMemory.cpp - Copies that nothing can write to ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "FrozenMemory.h"

#include "Bindings.h"
#include "NumPy.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

using namespace tazza;
using namespace tazza::python;

/// The runtime's pool would keep what is freed for results that never come.
FrozenMemory::FrozenMemory(size_t size) : size(size) {
  // Filling small pages takes three times as long.
  constexpr size_t kHugePage = size_t{2} << 20;
  bool isHuge = size >= kHugePage;
  void *memory;
  if (posix_memalign(&memory, isHuge ? kHugePage : TAZZA_ALIGNMENT,
                     std::max<size_t>(size, 1)) != 0)
    refuse(TAZZA_ERROR_MEMORY, "cannot allocate {} bytes for a constant", size);
  if (isHuge)
    madvise(memory, size, MADV_HUGEPAGE);
  bytes.reset(static_cast<char *>(memory), free);
}

const FrozenMemory *FrozenMemory::of(nb::handle array) {
  while (array && isArray(array))
    array = PyArray_BASE(asArray(array));
  FrozenMemory *memory = nullptr;
  return array && nb::try_cast(array, memory) ? memory : nullptr;
}

nb::object FrozenMemory::view(nb::handle dtype, std::span<const int64_t> sizes,
                              size_t offset) const {
  nb::object array = own(PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr *>(dtype.inc_ref().ptr()),
      sizes.size(), sizes.data(), /*strides=*/nullptr, getData() + offset,
      /*flags=*/0, /*obj=*/nullptr));
  // NumPy never makes it writable again, since its base has no buffer.
  nb::object base = nb::cast(*this, nb::rv_policy::copy);
  if (PyArray_SetBaseObject(asArray(array), base.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

static PyArrayObject *requireNumbers(nb::handle array) {
  if (!isArray(array) || PyDataType_REFCHK(PyArray_DESCR(asArray(array))))
    raiseError(TAZZA_ERROR_INTERNAL, "expected a NumPy array of numbers");
  return asArray(array);
}

static nb::object freeze(nb::handle array) {
  PyArrayObject *source = requireNumbers(array);
  nb::object dtype = array.attr("dtype");
  if (PyArray_ISBYTESWAPPED(source))
    dtype = dtype.attr("newbyteorder")();
  nb::object copy =
      FrozenMemory(PyArray_NBYTES(source))
          .view(dtype, {PyArray_DIMS(source), size_t(PyArray_NDIM(source))});
  PyArray_ENABLEFLAGS(asArray(copy), NPY_ARRAY_WRITEABLE);
  if (PyArray_CopyInto(asArray(copy), source) < 0)
    throw nb::python_error();
  PyArray_CLEARFLAGS(asArray(copy), NPY_ARRAY_WRITEABLE);
  return copy;
}

static bool haveSameBytes(nb::handle first, nb::handle second) {
  PyArrayObject *lhs = requireNumbers(first), *rhs = requireNumbers(second);
  if (!PyArray_IS_C_CONTIGUOUS(lhs) || !PyArray_IS_C_CONTIGUOUS(rhs))
    raiseError(TAZZA_ERROR_INTERNAL, "expected dense, row-major arrays");
  return PyArray_NBYTES(lhs) == PyArray_NBYTES(rhs) &&
         (PyArray_DATA(lhs) == PyArray_DATA(rhs) ||
          std::memcmp(PyArray_DATA(lhs), PyArray_DATA(rhs),
                      PyArray_NBYTES(lhs)) == 0);
}

void python::bindFrozenMemory(nb::module_ &scope) {
  std::ignore = nb::class_<FrozenMemory>(scope, "FrozenMemory");
  scope.def("freeze", freeze);
  scope.def("have_same_bytes", haveSameBytes);
}
