//===- Outputs.cpp - Where a call's results go ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Outputs.h"

#include "Arrays.h"
#include "ResultMemory.h"
#include "Tree.h"

#include <algorithm>
#include <string>

using namespace tazza::python;

template <typename... Values>
[[noreturn]] static void refuse(tazza_status status, const char *format,
                                const Values &...values) {
  raiseError(status, nb::str(format).format(values...).c_str());
}

static nb::tuple getShape(const tazza_tensor &tensor) {
  nb::list sizes;
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    sizes.append(tensor.sizes[axis]);
  return nb::tuple(sizes);
}

static void checkTarget(nb::handle target, size_t number,
                        const tazza_tensor &tensor) {
  if (!isArray(target))
    refuse(TAZZA_ERROR_TYPE, "out= needs a NumPy array for result {}, not {}",
           number, nb::inst_name(target));
  PyArrayObject *array = asArray(target);
  if (getDType(array) != tensor.dtype)
    refuse(TAZZA_ERROR_TYPE, "result {} has dtype {}, but out= has dtype {}",
           number, tazza_dtype_name(tensor.dtype), target.attr("dtype"));
  if (PyArray_NDIM(array) != tensor.rank ||
      !std::equal(tensor.sizes, tensor.sizes + tensor.rank,
                  PyArray_DIMS(array)))
    refuse(TAZZA_ERROR_VALUE, "result {} has shape {}, but out= has shape {}",
           number, getShape(tensor), target.attr("shape"));
  if (!PyArray_ISWRITEABLE(array))
    refuse(TAZZA_ERROR_VALUE, "out= is read-only for result {}", number);
}

Outputs::Outputs(std::span<tazza_tensor> tensors,
                 std::span<const ResultType> types, nb::handle out,
                 std::span<const nb::object> inputs,
                 std::pmr::memory_resource *memory)
    : types(types), targets(memory), buffers(memory) {
  if (out)
    readTargets(out, tensors);
  buffers.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    buffers.push_back(out && canWriteInPlace(i, inputs)
                          ? targets[i]
                          : allocateResult(tensors[i], types[i].dtype));
    tensors[i].data = PyArray_DATA(asArray(buffers[i]));
  }
}

void Outputs::readTargets(nb::handle out,
                          std::span<const tazza_tensor> tensors) {
  forEachLeaf(out,
              [&](nb::handle leaf) { targets.push_back(nb::borrow(leaf)); });
  if (targets.size() != tensors.size())
    refuse(TAZZA_ERROR_VALUE, "there are {} results, but out= holds {} arrays",
           tensors.size(), targets.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    checkTarget(targets[i], i, tensors[i]);
}

bool Outputs::canWriteInPlace(size_t number,
                              std::span<const nb::object> inputs) const {
  const nb::object &target = targets[number];
  auto overlaps = [&](const nb::object &other) {
    return &other != &target && mayOverlap(asArray(target), asArray(other));
  };
  return isDense(asArray(target)) && std::ranges::none_of(inputs, overlaps) &&
         std::ranges::none_of(targets, overlaps);
}

nb::object Outputs::deliver(size_t number) {
  const nb::object &buffer = buffers[number];
  PyArrayObject *array = asArray(buffer);
  if (!targets.empty()) {
    const nb::object &target = targets[number];
    if (!target.is(buffer) && PyArray_CopyInto(asArray(target), array) < 0)
      throw nb::python_error();
    return target;
  }
  if (types[number].form == Form::NumPyScalar)
    return own(PyArray_ToScalar(PyArray_DATA(array), array));
  if (types[number].form == Form::PythonScalar)
    return own(PyArray_GETITEM(array, PyArray_BYTES(array)));
  return buffer;
}
