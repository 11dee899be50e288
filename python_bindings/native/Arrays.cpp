//===- Arrays.cpp - NumPy arrays as tensors -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Arrays.h"

#include "Errors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <string>

using namespace tazza;
using namespace tazza::python;

tazza_dtype python::getDType(PyArrayObject *array) {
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
    std::string_view name = PyArray_DESCR(array)->typeobj->tp_name;
    return name == "ml_dtypes.bfloat16" ? TAZZA_BFLOAT16 : kUnsupportedDType;
  }
}

AxisOrder::AxisOrder(const std::vector<int> &axes) {
  std::vector<int> identity(axes.size());
  std::iota(identity.begin(), identity.end(), 0);
  if (axes.size() > TAZZA_MAX_RANK ||
      !std::ranges::is_permutation(axes, identity))
    raiseError(TAZZA_ERROR_INTERNAL, "an axis order must be a permutation");
  for (int position : identity)
    set(position, axes[position]);
}

void AxisOrder::set(int position, int axis) {
  uint64_t change = (*this)[position] ^ axis;
  bits ^= change << (kBitsPerAxis * position);
}

AxisOrder AxisOrder::of(PyArrayObject *array) {
  int rank = PyArray_NDIM(array);
  if (PyArray_IS_C_CONTIGUOUS(array) || rank > TAZZA_MAX_RANK)
    return {};

  // An axis of size 1 has an arbitrary stride, so it keeps its position.
  std::array<int, TAZZA_MAX_RANK> positions;
  int count = 0;
  for (int axis = 0; axis < rank; ++axis)
    if (PyArray_DIM(array, axis) != 1)
      positions[count++] = axis;
  std::array<int, TAZZA_MAX_RANK> axes;
  std::copy_n(positions.begin(), count, axes.begin());
  std::sort(axes.begin(), axes.begin() + count, [&](int lhs, int rhs) {
    return PyArray_STRIDE(array, lhs) > PyArray_STRIDE(array, rhs);
  });

  AxisOrder order;
  for (int i = 0; i < count; ++i)
    order.set(positions[i], axes[i]);
  return isDense(array, order) ? order : AxisOrder();
}

bool python::isDense(PyArrayObject *array, AxisOrder order) {
  if (!PyArray_ISALIGNED(array) || !PyArray_ISNOTSWAPPED(array))
    return false;
  if (order == AxisOrder())
    return PyArray_IS_C_CONTIGUOUS(array);
  npy_intp stride = PyArray_ITEMSIZE(array);
  for (int position = PyArray_NDIM(array) - 1; position >= 0; --position) {
    npy_intp size = PyArray_DIM(array, order[position]);
    if (size != 1 && PyArray_STRIDE(array, order[position]) != stride)
      return false;
    stride *= size;
  }
  return true;
}

static nb::object copyInOrder(PyArrayObject *array, AxisOrder order) {
  std::array<npy_intp, TAZZA_MAX_RANK> axes;
  PyArray_Dims permutation{axes.data(), PyArray_NDIM(array)};
  for (int position = 0; position < permutation.len; ++position)
    axes[position] = order[position];
  nb::object permuted = own(PyArray_Transpose(array, &permutation));
  return own(PyArray_FromArray(asArray(permuted),
                               PyArray_DescrFromType(PyArray_TYPE(array)),
                               NPY_ARRAY_IN_ARRAY | NPY_ARRAY_ENSUREARRAY));
}

nb::object python::describeArray(nb::handle object, AxisOrder order,
                                 tazza_tensor &tensor) {
  PyArrayObject *array = asArray(object);
  tensor.dtype = getDType(array);
  tensor.rank = PyArray_NDIM(array);
  if (tensor.dtype == kUnsupportedDType)
    raiseError(TAZZA_ERROR_TYPE, std::string("the dtype ") +
                                     nb::str(object.attr("dtype")).c_str() +
                                     " is not supported");
  if (tensor.rank > TAZZA_MAX_RANK)
    raiseError(TAZZA_ERROR_VALUE,
               "an array has rank " + std::to_string(tensor.rank) +
                   ", but the limit is " + std::to_string(TAZZA_MAX_RANK));

  int64_t stride = 1;
  for (int position = tensor.rank - 1; position >= 0; --position) {
    tensor.sizes[position] = PyArray_DIM(array, order[position]);
    tensor.strides[position] = stride;
    stride *= tensor.sizes[position];
  }
  nb::object owner =
      isDense(array, order) ? nb::borrow(object) : copyInOrder(array, order);
  tensor.data = PyArray_DATA(asArray(owner));
  return owner;
}

namespace {
struct AddressRange {
  intptr_t begin;
  intptr_t end;
};
} // namespace

static AddressRange getAddressRange(PyArrayObject *array) {
  auto first = reinterpret_cast<intptr_t>(PyArray_DATA(array));
  AddressRange range{first, first + PyArray_ITEMSIZE(array)};
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    npy_intp size = PyArray_DIM(array, axis);
    if (size == 0)
      return {};
    npy_intp reach = (size - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

bool python::mayOverlap(PyArrayObject *lhs, PyArrayObject *rhs) {
  AddressRange left = getAddressRange(lhs), right = getAddressRange(rhs);
  return left.begin < right.end && right.begin < left.end;
}
