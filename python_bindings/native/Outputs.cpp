//===- Outputs.cpp - Where a call's results go ----------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Outputs.h"

#include "DeviceArray.h"
#include "Errors.h"
#include "Hooks.h"
#include "Library.h"
#include "NumPy.h"
#include "Overlaps.h"
#include "ResultMemory.h"

#include <nanobind/stl/string.h>

#include <algorithm>

using namespace tazza::python;

Outputs::Outputs(Leaves &leaves, Place place, const ArrayView *model,
                 std::span<const Output> outputs)
    : leaves(leaves), place(place), model(model), outputs(outputs),
      targets(leaves.getTargets()), buffers(leaves.getMemory()) {}

void Outputs::provide(std::span<tazza_tensor> tensors,
                      std::span<const ArrayView *const> inputs,
                      StreamJoin &streams) {
  if (leaves.hasOut() && targets.size() != outputs.size())
    refuse(TAZZA_ERROR_VALUE, "there are {} results, but out= holds {} arrays",
           outputs.size(), targets.size());

  buffers.reserve(outputs.size());
  tazza_tensor *next = tensors.data();
  for (const Output &output : outputs) {
    if (output.leaf) {
      addUpdated(leaves.getArray(*output.leaf));
      continue;
    }
    tazza_tensor &tensor = *next++;
    if (output.order == AxisOrder())
      addBuffer(tensor, inputs, streams);
    else
      addBuffer(restoreAxes(tensor, output.order), inputs, streams);
    bool isEmpty = countBytes(tensor.dtype, getSizes(tensor)) == 0;
    tensor.data = isEmpty ? nullptr : buffers.back()->data;
  }
}

/// A target for such a result is another view of just the same elements.
void Outputs::addUpdated(const ArrayView &argument) {
  if (!leaves.hasOut())
    return buffers.push_back(&argument);
  tazza_tensor tensor;
  describe(argument, AxisOrder(), tensor);
  checkTarget(buffers.size(), tensor);
  buffers.push_back(targets[buffers.size()]);
}

bool Outputs::writesInPlace() const {
  for (size_t i = 0; i < targets.size(); ++i)
    if (buffers[i] == targets[i])
      return true;
  return false;
}

void Outputs::addBuffer(const tazza_tensor &tensor,
                        std::span<const ArrayView *const> inputs,
                        StreamJoin &streams) {
  size_t number = buffers.size();
  if (leaves.hasOut()) {
    checkTarget(number, tensor);
    if (canWriteInPlace(number, inputs))
      return buffers.push_back(targets[number]);
  }
  const ArrayView *maker = getMaker(number);
  buffers.push_back(&allocate(maker, tensor));
  if (maker && !place.isHost() && !maker->library->hasStreams())
    streams.hold(buffers.back()->object);
}

static bool isAssignable(const ArrayView &view) {
  return view.library && view.library->canAssign();
}

static bool repeatsElements(const ArrayView &view) {
  for (int axis = 0; axis < view.rank; ++axis)
    if (view.sizes[axis] > 1 && view.strides[axis] == 0)
      return !isDense(view);
  return false;
}

void Outputs::checkTarget(size_t number, const tazza_tensor &tensor) const {
  const ArrayView &target = *targets[number];
  if (target.place.device != place.device)
    refuse(TAZZA_ERROR_VALUE, "result {} is on {}, but out= is on {}", number,
           place.getName(), target.place.getName());
  if (target.dtype != tensor.dtype)
    refuse(TAZZA_ERROR_TYPE, "result {} has dtype {}, but out= has dtype {}",
           number, tazza_dtype_name(tensor.dtype),
           tazza_dtype_name(target.dtype));
  if (!std::ranges::equal(target.getSizes(), getSizes(tensor)))
    refuse(TAZZA_ERROR_VALUE, "result {} has shape {}, but out= has shape {}",
           number, makeTuple(getSizes(tensor)), makeTuple(target.getSizes()));
  if (!target.isWritable)
    refuse(TAZZA_ERROR_VALUE, "out= is read-only for result {}", number);
  if (repeatsElements(target))
    refuse(TAZZA_ERROR_VALUE, "out= is a broadcast view for result {}", number);
  if (!place.isHost() && !isAssignable(target) &&
      !isDense(target, AxisOrder::of(target)))
    refuse(TAZZA_ERROR_VALUE,
           "out= must be dense for result {}, since it is a {} on a GPU",
           number, nb::inst_name(target.object));
}

bool Outputs::canWriteInPlace(size_t number,
                              std::span<const ArrayView *const> inputs) const {
  const ArrayView *target = targets[number];
  auto overlaps = [&](const ArrayView *other) {
    return other != target && mayOverlap(*target, *other);
  };
  return isDense(*target, outputs[number].order) &&
         std::ranges::none_of(inputs, overlaps) &&
         std::ranges::none_of(targets, overlaps);
}

const ArrayView *Outputs::getMaker(size_t number) const {
  if (leaves.hasOut())
    return !place.isHost() && isAssignable(*targets[number]) ? targets[number]
                                                             : nullptr;
  bool isWanted =
      model && model->library && outputs[number].form != Form::PythonScalar;
  return isWanted ? model : nullptr;
}

const ArrayView &Outputs::allocate(const ArrayView *maker,
                                   const tazza_tensor &tensor) {
  nb::object array = nb::none();
  try {
    if (maker)
      array = maker->library->allocate(*maker, tensor);
  } catch (const nb::python_error &error) {
    reportNoMemory(error, tensor);
  }
  if (array.is_none())
    array = place.isHost() ? allocateOnHost(tensor)
                           : allocateOnDevice(place, tensor);
  return leaves.keep(array);
}

/// Copies a result into a target that compiled code could not write.
static void store(const ArrayView &target, const ArrayView &result) {
  if (target.place.isHost()) {
    copyOnHost(result.object, target);
  } else if (isAssignable(target)) {
    // Compiled code writes only dense memory, and the gaps are not its own.
    target.object[nb::ellipsis()] = result.object;
  } else {
    AxisOrder order = AxisOrder::of(target);
    getHook("copy")(wrapOnDevice(permute(result, order)),
                    nb::arg("out") = wrapOnDevice(permute(target, order)));
  }
}

nb::object Outputs::deliver(size_t number) const {
  const ArrayView &buffer = *buffers[number];
  if (leaves.hasOut()) {
    const ArrayView &target = *targets[number];
    if (&target != &buffer)
      store(target, buffer);
    if (target.library)
      target.library->noteWrite(target.object);
    return target.object;
  }
  if (outputs[number].leaf)
    return buffer.object;
  if (outputs[number].form == Form::PythonScalar) {
    nb::object array = place.isHost() ? buffer.object : download(buffer);
    return own(PyArray_GETITEM(asArray(array), PyArray_BYTES(asArray(array))));
  }
  if (const ArrayView *maker = getMaker(number))
    return maker->library->adopt(*maker, buffer);
  if (outputs[number].form == Form::NumPyScalar && place.isHost())
    return own(PyArray_ToScalar(buffer.data, asArray(buffer.object)));
  return buffer.object;
}
