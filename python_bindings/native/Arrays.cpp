//===- Arrays.cpp - What Python asks about arrays and devices -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Bindings.h"
#include "DeviceArray.h"
#include "Errors.h"
#include "GilPolicy.h"
#include "Inputs.h"
#include "Library.h"
#include "NumPy.h"
#include "TorchLibrary.h"
#include "tazza/cuda.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

using namespace tazza;
using namespace tazza::python;

static ArrayView getView(nb::handle array) {
  ArrayView view = inspect(array);
  refuseDerivative(view);
  if (const TorchLibrary *torch = TorchLibrary::of(view))
    torch->refuseRecording();
  return view;
}

static bool isTensor(nb::handle array) {
  return TorchLibrary::of(inspect(array));
}

static bool hasDerivative(nb::handle array) {
  return inspect(array).hasDerivative;
}

static bool isReadInPlace(nb::handle array) {
  ArrayView view = inspect(array);
  return isDense(view, chooseOrder(view));
}

static std::vector<int> listAxes(const ArrayView &view, AxisOrder order) {
  std::vector<int> axes(view.rank);
  for (int position = 0; position < view.rank; ++position)
    axes[position] = order[position];
  return axes;
}

static nb::tuple describeArray(nb::handle array) {
  ArrayView view = inspect(array);
  std::optional<int32_t> device;
  if (!view.place.isHost())
    device = view.place.device;
  return nb::make_tuple(getNumPyDType(view.dtype), makeTuple(view.getSizes()),
                        nb::tuple(nb::cast(listAxes(view, chooseOrder(view)))),
                        device);
}

/// A view of the elements of `view` that is dense in `order`, and row-major.
static ArrayView viewDensely(const ArrayView &view, AxisOrder order) {
  return isDense(view, order) ? permute(view, order)
                              : getView(makeDense(view, order, view.place));
}

/// Views a dense copy with the sizes and strides of its dense source.
static ArrayView restoreLayout(nb::handle copy, const ArrayView &source) {
  ArrayView view = getView(copy);
  std::ranges::copy(source.getSizes(), view.sizes);
  std::ranges::copy(source.getStrides(), view.strides);
  return view;
}

static nb::object copyToHost(nb::handle array) {
  ArrayView view = getView(array);
  AxisOrder order = AxisOrder::of(view);
  ArrayView dense = viewDensely(view, order);
  nb::object copy = view.place.isHost() ? copyOnHost(dense) : download(dense);
  if (order == AxisOrder())
    return copy;
  nb::object restored = borrowAsNumPy(restoreLayout(copy, view));
  if (PyArray_SetBaseObject(asArray(restored), copy.release().ptr()) < 0)
    throw nb::python_error();
  return restored;
}

static nb::object copyToDevice(nb::handle array, int32_t device) {
  ArrayView view = getView(array);
  if (!view.place.isHost())
    return copyToDevice(copyToHost(array), device);
  AxisOrder order = AxisOrder::of(view);
  ArrayView dense = viewDensely(view, order);
  tazza_tensor tensor;
  describe(dense, AxisOrder(), tensor);
  nb::object copy = upload({device}, tensor);
  return order == AxisOrder() ? copy : wrapOnDevice(restoreLayout(copy, view));
}

static nb::object allocateLike(nb::handle array) {
  ArrayView view = getView(array);
  tazza_tensor tensor;
  describe(view, AxisOrder(), tensor);
  return allocateOnDevice({view.place.device}, tensor);
}

static nb::object borrowOnDevice(nb::handle array) {
  ArrayView view = getView(array);
  if (view.place.isHost())
    raiseError(TAZZA_ERROR_INTERNAL, "the array is not on a device");
  return wrapOnDevice(view);
}

static int32_t countDevices() {
  int32_t count;
  check(runWithoutGil([&] { return tazza_cuda_count_devices(&count); }));
  return count;
}

static bool isUsable(int32_t device) {
  int32_t answer;
  check(runWithoutGil([&] { return tazza_cuda_is_usable(device, &answer); }));
  return answer;
}

static int32_t chooseDevice() {
  int32_t device;
  check(runWithoutGil([&] { return tazza_cuda_choose_device(&device); }));
  return device;
}

static const char *chooseTarget(int32_t device) {
  const char *name;
  check(runWithoutGil([&] { return tazza_cuda_choose_target(device, &name); }));
  return name;
}

static void waitForDefaultStream(int32_t device) {
  tazza_context context = Place{device}.getContext();
  check(runWithoutGil([&] { return tazza_cuda_synchronize(&context); }));
}

void python::bindArrays(nb::module_ &scope) {
  scope.def("is_array", isViewable, nb::arg().none());
  scope.def("describe_array", describeArray, nb::arg().none());
  scope.def("is_tensor", isTensor);
  scope.def("has_derivative", hasDerivative);
  scope.def("is_dense", isReadInPlace);
  scope.def("require_writable", [](nb::handle array, const char *name) {
    requireWritable(inspect(array), name);
  });
  scope.def("copy_to_host", copyToHost);
  scope.def("copy_to_device", copyToDevice);
  scope.def("allocate_like", allocateLike);
  scope.def("borrow_on_device", borrowOnDevice);
  scope.def("count_devices", countDevices);
  scope.def("is_usable_device", isUsable);
  scope.def("choose_device", chooseDevice);
  scope.def("choose_target", chooseTarget);
  scope.def("wait_for_default_stream", waitForDefaultStream);
}
