//===- Contents.cpp - A record of an array's elements ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Contents.h"

#include "Library.h"
#include "NumPy.h"

#include <algorithm>
#include <cstring>
#include <functional>

using namespace tazza;
using namespace tazza::python;

namespace {
/// Unlike a view, this takes NumPy's arrays of any dtype and rank, since a
/// function may compute on those while it is traced.
struct HostMemory {
  explicit HostMemory(nb::handle array);
  HostMemory(const HostMemory &) = delete;

  ArrayView view;
  nb::handle dtype;
  const char *data;
  int64_t itemSize;
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
};
} // namespace

HostMemory::HostMemory(nb::handle array) {
  if (isArray(array)) {
    PyArrayObject *source = asArray(array);
    auto rank = static_cast<size_t>(PyArray_NDIM(source));
    dtype = reinterpret_cast<PyObject *>(PyArray_DESCR(source));
    data = PyArray_BYTES(source);
    itemSize = PyArray_ITEMSIZE(source);
    sizes = {PyArray_DIMS(source), rank};
    strides = {PyArray_STRIDES(source), rank};
    return;
  }
  readView(array, view);
  if (!view.place.isHost())
    raiseError(TAZZA_ERROR_VALUE, "the array is not on the host");
  dtype = getNumPyDType(view.dtype);
  data = view.data;
  itemSize = python::countBytes(view.dtype, {});
  sizes = view.getSizes();
  strides = view.getStrides();
}

template <typename Visit>
bool Contents::forEachRun(const char *data, size_t axis, Visit &visit) const {
  if (axis == axes.size())
    return runLength == 0 || visit(data);
  for (int64_t i = 0; i < axes[axis].size; ++i)
    if (!forEachRun(data + i * axes[axis].stride, axis + 1, visit))
      return false;
  return true;
}

std::optional<Contents> Contents::record(nb::handle array, int64_t maxBytes) {
  HostMemory memory(array);
  Contents contents;
  contents.dtype = nb::borrow(memory.dtype);
  contents.sizes.assign(memory.sizes.begin(), memory.sizes.end());
  contents.strides.assign(memory.strides.begin(), memory.strides.end());
  if (std::ranges::count(memory.sizes, 0))
    return contents;

  std::vector<Axis> &axes = contents.axes;
  int64_t total = memory.itemSize;
  for (size_t i = 0; i < memory.sizes.size(); ++i) {
    if (memory.sizes[i] == 1 || memory.strides[i] == 0)
      continue;
    axes.push_back({memory.sizes[i], memory.strides[i]});
    if (__builtin_mul_overflow(total, memory.sizes[i], &total))
      return std::nullopt;
  }
  if (total > maxBytes)
    return std::nullopt;
  std::ranges::sort(axes, std::greater(), &Axis::stride);
  int64_t &length = contents.runLength = memory.itemSize;
  for (; !axes.empty() && axes.back().stride == length; axes.pop_back())
    length *= axes.back().size;

  if (axes.empty())
    contents.origin = memory.data;
  char *next = contents.bytes.emplace(total).getData();
  auto append = [&](const char *run) {
    next = std::copy_n(run, length, next);
    return true;
  };
  contents.forEachRun(memory.data, 0, append);
  return contents;
}

bool Contents::matches(nb::handle array) const {
  HostMemory memory(array);
  if (!memory.dtype.is(dtype) || !std::ranges::equal(memory.sizes, sizes) ||
      !std::ranges::equal(memory.strides, strides))
    return false;
  const char *expected = bytes ? bytes->getData() : nullptr;
  auto compare = [&](const char *run) {
    return std::memcmp(run, std::exchange(expected, expected + runLength),
                       runLength) == 0;
  };
  return forEachRun(memory.data, 0, compare);
}

nb::object Contents::findCopy(nb::handle array) const {
  HostMemory memory(array);
  auto offset = reinterpret_cast<uintptr_t>(memory.data) -
                reinterpret_cast<uintptr_t>(origin);
  size_t size = PyArray_NBYTES(asArray(array));
  if (!bytes || !PyArray_IS_C_CONTIGUOUS(asArray(array)) ||
      offset > bytes->getSize() || size > bytes->getSize() - offset ||
      std::memcmp(memory.data, bytes->getData() + offset, size) != 0)
    return nb::none();
  return bytes->view(memory.dtype, memory.sizes, offset);
}
