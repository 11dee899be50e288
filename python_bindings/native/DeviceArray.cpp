//===- DeviceArray.cpp - Tazza's own arrays on CUDA devices ---------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "DeviceArray.h"

#include "Bindings.h"
#include "DLPack.h"
#include "Errors.h"
#include "GilPolicy.h"
#include "Hooks.h"
#include "Library.h"
#include "ResultMemory.h"
#include "Streams.h"
#include "tazza/cuda.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

using namespace tazza;
using namespace tazza::python;
using namespace nb::literals;

namespace {
struct DeviceArray {
  /// Its `object` is null, and its `owner` holds the memory.
  ArrayView view;
  /// Whether the memory is Tazza's to free, and not another library's.
  bool ownsMemory = false;
};

struct Allocation {
  ~Allocation() { tazza_cuda_release(&context, memory); }

  tazza_context context;
  void *memory = nullptr;
};
} // namespace

static nb::handle deviceArrayType;

bool python::viewDeviceArray(nb::handle object, ArrayView &view) {
  if (!object.type().is(deviceArrayType) || !nb::inst_ready(object))
    return false;
  view = nb::inst_ptr<DeviceArray>(object)->view;
  view.object = nb::borrow(object);
  return true;
}

nb::object python::allocateOnDevice(Place place, const tazza_tensor &tensor) {
  auto allocation = std::make_unique<Allocation>();
  allocation->context = place.getContext();
  uint64_t bytes = countBytes(tensor.dtype, getSizes(tensor));
  check(runWithoutGil([&] {
    return tazza_cuda_allocate(&allocation->context, bytes,
                               &allocation->memory);
  }));

  DeviceArray array;
  array.ownsMemory = true;
  ArrayView &view = array.view;
  view.place = place;
  view.data = static_cast<char *>(allocation->memory);
  view.setType(tensor);
  view.owner = nb::capsule(allocation.release(), [](void *pointer) noexcept {
    delete static_cast<Allocation *>(pointer);
  });
  return nb::cast(std::move(array));
}

nb::object python::wrapOnDevice(const ArrayView &view) {
  DeviceArray array{view};
  if (view.object.type().is(deviceArrayType))
    array.ownsMemory = nb::inst_ptr<DeviceArray>(view.object)->ownsMemory;
  array.view.owner = nb::make_tuple(std::exchange(array.view.object, {}),
                                    view.owner ? view.owner : nb::none());
  array.view.library = nullptr;
  return nb::cast(std::move(array));
}

nb::object python::upload(Place place, const tazza_tensor &tensor) {
  nb::object array = allocateOnDevice(place, tensor);
  char *to = nb::inst_ptr<DeviceArray>(array)->view.data;
  tazza_context context = place.getContext();
  uint64_t bytes = countBytes(tensor.dtype, getSizes(tensor));
  check(runWithoutGil(
      [&] { return tazza_cuda_upload(&context, to, tensor.data, bytes); }));
  return array;
}

nb::object python::download(const ArrayView &view) {
  tazza_tensor tensor;
  describe(view, AxisOrder(), tensor);
  nb::object array = allocateOnHost(tensor);
  void *to = PyArray_DATA(asArray(array));
  tazza_context context = view.place.getContext();
  uint64_t bytes = countBytes(view.dtype, view.getSizes());
  check(runWithoutGil(
      [&] { return tazza_cuda_download(&context, to, view.data, bytes); }));
  return array;
}

//===----------------------------------------------------------------------===//
// Methods
//===----------------------------------------------------------------------===//

static std::pair<int32_t, int32_t> getDLPackDevice(const DeviceArray &self) {
  return {nb::device::cuda::value, self.view.place.device};
}

static nb::object exportArray(const DeviceArray &self,
                              std::optional<intptr_t> stream,
                              std::optional<std::pair<int, int>> maxVersion,
                              std::optional<std::pair<int32_t, int32_t>> device,
                              std::optional<bool> copy) {
  if (copy.value_or(false) || (device && *device != getDLPackDevice(self)))
    throw nb::buffer_error("DLPack makes no copy of a DeviceArray; use "
                           "tz.to_device or .to_numpy()");
  Place own = self.view.place;
  Place consumer{own.device, toStream(stream.value_or(1))};
  constexpr intptr_t kUnordered = -1;
  if (stream != kUnordered)
    follow(consumer, own);

  // A consumer lets go while its work may still be queued, and by then its
  // stream may be destroyed. So only the whole device can be waited for.
  std::function<void()> onReturn;
  if (self.ownsMemory && consumer.stream != own.stream)
    onReturn = [own] { tazza_cuda_synchronize_device(own.device); };
  return dlpack::makeCapsule(self.view, maxVersion && maxVersion->first >= 1,
                             std::move(onReturn));
}

static DeviceArray reinterpret(const DeviceArray &self,
                               const std::vector<int64_t> &sizes,
                               const std::vector<int64_t> &strides,
                               int64_t offset, tazza_dtype dtype) {
  if (sizes.size() != strides.size() || !tazza_dtype_name(dtype))
    raiseError(TAZZA_ERROR_INTERNAL, "a view needs a dtype and its strides");
  DeviceArray array = self;
  array.view.data += offset;
  array.view.dtype = dtype;
  array.view.setRank(sizes.size());
  std::ranges::copy(sizes, array.view.sizes);
  std::ranges::copy(strides, array.view.strides);
  return array;
}

static nb::object copyTo(nb::handle array, const std::string &device) {
  return getHook("to_device")(array, device);
}

static nb::object reduce(nb::pointer_and_handle<DeviceArray> self) {
  return nb::make_tuple(
      getHook("to_device"),
      nb::make_tuple(copyTo(self.h, "cpu"), self.p->view.place.getName()));
}

static void refuseNumPy(const DeviceArray &self, const nb::args &,
                        const nb::kwargs &) {
  refuse(TAZZA_ERROR_TYPE,
         "this array is on {}; call .to_numpy() to copy it to the host",
         self.view.place.getName());
}

static constexpr const char *kDocstring =
    R"(An array on a CUDA device, for where no other library's is at hand.

`to_device` and fills with `device="cuda"` make one, and so does a call on one.
It has no operators: compute on it with Tazza, or pass it to another library's
`from_dlpack`. Its work is on the device's default stream.)";

void python::bindDeviceArray(nb::module_ &scope) {
  using Self = const DeviceArray &;
  nb::class_<DeviceArray> type(scope, "DeviceArray", kDocstring, nb::is_final(),
                               nb::is_weak_referenceable());
  type.attr("__module__") = "tazza";
  deviceArrayType = type;
  type.def_prop_ro("shape",
                   [](Self self) { return makeTuple(self.view.getSizes()); })
      .def_prop_ro("dtype",
                   [](Self self) { return getNumPyDType(self.view.dtype); })
      .def_prop_ro("ndim", [](Self self) { return self.view.rank; })
      .def_prop_ro("size",
                   [](Self self) {
                     return countBytes(TAZZA_UINT8, self.view.getSizes());
                   })
      .def_prop_ro(
          "device", [](Self self) { return self.view.place.getName(); },
          R"(As in "cuda:0".)")
      .def(
          "to_numpy", [](nb::handle self) { return copyTo(self, "cpu"); },
          "A copy on the host. This waits for the work that writes the array.")
      .def("__dlpack__", exportArray, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(),
           "copy"_a = nb::none())
      .def("__dlpack_device__", getDLPackDevice)
      .def("__array__", refuseNumPy)
      .def("__bool__", refuseNumPy)
      .def("__reduce__", reduce)
      .def("__repr__",
           [](Self self) {
             return nb::str("<tazza.DeviceArray of {} and shape {} on {}>")
                 .format(tazza_dtype_name(self.view.dtype),
                         makeTuple(self.view.getSizes()),
                         self.view.place.getName());
           })
      .def_prop_ro("_strides",
                   [](Self self) { return makeTuple(self.view.getStrides()); })
      .def_prop_ro(
          "_address",
          [](Self self) { return reinterpret_cast<uintptr_t>(self.view.data); })
      .def("_view", reinterpret);
}
