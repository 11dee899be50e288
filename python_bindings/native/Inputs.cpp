//===- Inputs.cpp - A call's arguments as tensors -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Inputs.h"

#include "DeviceArray.h"
#include "Errors.h"
#include "Hooks.h"
#include "Library.h"
#include "NumPy.h"
#include "Overlaps.h"

#include <nanobind/stl/string.h>

#include <bit>

using namespace tazza;
using namespace tazza::python;

nb::object python::makeDense(const ArrayView &view, AxisOrder order,
                             Place place) {
  ArrayView permuted = permute(view, order);
  if (view.place.isHost())
    return copyOnHost(permuted);
  permuted.place = place;
  return getHook("make_dense")(wrapOnDevice(permuted));
}

void python::requireWritable(const ArrayView &view, const char *name) {
  if (!view.isWritable)
    refuse(TAZZA_ERROR_VALUE,
           "the function writes to {}, but that {} is read-only. Pass an array "
           "that can be written, or write to a .copy()",
           name, nb::inst_name(view.object));
  if (mayOverlapItself(view))
    refuse(TAZZA_ERROR_VALUE,
           "the function writes to {}, whose elements share memory, as in a "
           "broadcast view. Pass a copy",
           name);
}

Inputs::Inputs(const tazza_function &function, Place place, Leaves &leaves)
    : function(function), place(place), leaves(leaves),
      tensors(leaves.getMemory()), views(leaves.getMemory()),
      writtenCopies(leaves.getMemory()), scalars(leaves.getMemory()) {
  tensors.reserve(function.num_arguments);
  views.reserve(function.num_arguments);
  scalars.reserve(function.num_arguments);
}

void Inputs::add(const Leaves::Leaf &leaf, AxisOrder order) {
  PyObject *object = leaf.object.ptr();
  if (leaf.view)
    addArray(*leaf.view, order);
  else if (PyFloat_CheckExact(object))
    addScalar(TAZZA_FLOAT64, std::bit_cast<uint64_t>(PyFloat_AsDouble(object)));
  else if (PyLong_CheckExact(object))
    addScalar(TAZZA_INT64, PyLong_AsUnsignedLongLongMask(object));
  else if (isNumPyScalar(leaf.object))
    addArray(leaves.keep(own(PyArray_FromScalar(object, nullptr))), order);
  else
    raiseError(TAZZA_ERROR_TYPE, "an argument is not an array or a number");
}

void Inputs::addScalar(tazza_dtype dtype, uint64_t bits) {
  tazza_tensor tensor{};
  tensor.data = &scalars.emplace_back(bits);
  tensor.dtype = dtype;
  addFromHost(tensor);
}

bool Inputs::wantsDevice() const {
  return !place.isHost() &&
         !tazza_argument_is(&function, tensors.size(), TAZZA_ON_HOST);
}

void Inputs::addFromHost(const tazza_tensor &tensor) {
  if (wantsDevice())
    addArray(leaves.keep(upload(place, tensor)), AxisOrder());
  else
    tensors.push_back(tensor);
}

void Inputs::addArray(const ArrayView &view, AxisOrder order) {
  refuseDerivative(view);
  bool isWritten = tazza_argument_is(&function, tensors.size(), TAZZA_WRITTEN);
  bool isHostScalar = view.place.isHost() && view.rank == 0 && !isWritten;
  Place wanted = wantsDevice() ? place : Place();
  if (!isHostScalar && view.place.device != wanted.device)
    refuse(TAZZA_ERROR_VALUE,
           "an array is on {}, but the call needs it on {}; move it with "
           "tz.to_device",
           view.place.getName(), wanted.getName());
  if (!isDense(view, order)) {
    const ArrayView &copy = leaves.keep(makeDense(view, order, place));
    if (isWritten) {
      writtenCopies.push_back({&view, order, &copy});
      views.push_back(&view);
    }
    return addArray(copy, AxisOrder());
  }

  views.push_back(&view);
  if (!isHostScalar)
    return describe(view, order, tensors.emplace_back());
  tazza_tensor tensor{};
  describe(view, order, tensor);
  addFromHost(tensor);
}

void Inputs::writeBack() const {
  for (const auto &[argument, order, copy] : writtenCopies) {
    ArrayView target = permute(*argument, order);
    // The call has checked the arrays through which the function writes.
    target.isWritable = true;
    if (place.isHost()) {
      copyOnHost(copy->object, target);
      continue;
    }
    target.place = place;
    getHook("fill_view")(wrapOnDevice(target), copy->object);
  }
}
