//===- Library.cpp - Arrays that are not NumPy's --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Library.h"

#include "DeviceArray.h"
#include "Errors.h"
#include "Hooks.h"
#include "NumPy.h"
#include "TorchLibrary.h"

#include <memory>
#include <unordered_map>

using namespace tazza;
using namespace tazza::python;

static nb::object getDevice(Place place) {
  return place.isHost() ? nb::none() : nb::int_(place.device);
}

Library::Library(nb::handle type, const nb::object &delegate)
    : delegate(delegate), api(dlpack::ExchangeApi::find(type)),
      tellsStreams(api || nb::cast<bool>(delegate.attr("has_streams"))),
      isMutable(nb::cast<bool>(delegate.attr("is_mutable"))),
      isAssignable(nb::cast<bool>(delegate.attr("can_assign"))) {}

void Library::readMemory(nb::handle array, ArrayView &view) const {
  view.object = nb::borrow(array);
  view.library = this;
  view.isWritable = isMutable;
  if (api) {
    dlpack::Tensor tensor;
    if (api->exportBorrowed(array.ptr(), &tensor) != 0)
      throw nb::python_error();
    dlpack::readTensor(tensor, view);
  } else {
    dlpack::readCapsule(delegate.attr("export")(array), view);
  }
  if (!view.place.isHost() && tellsStreams)
    view.place.stream = getStream(view.place.device);
}

void *Library::getStream(int32_t device) const {
  if (!api)
    return toStream(nb::cast<intptr_t>(delegate.attr("get_stream")(device)));
  void *stream = nullptr;
  if (api->getCurrentStream(nb::device::cuda::value, device, &stream) != 0)
    throw nb::python_error();
  return toStream(reinterpret_cast<intptr_t>(stream));
}

nb::object Library::allocate(const ArrayView &model,
                             const tazza_tensor &tensor) const {
  return delegate.attr("allocate")(
      model.object, makeTuple(getSizes(tensor)), makeTuple(getStrides(tensor)),
      getNumPyDType(tensor.dtype), getDevice(model.place));
}

nb::object Library::adopt(const ArrayView &model,
                          const ArrayView &result) const {
  if (result.library)
    return result.object;
  return delegate.attr("adopt")(model.object, result.object);
}

void Library::noteWrite(nb::handle array) const {
  static nb::handle name = intern("note_write");
  delegate.attr(name)(array);
}

static std::unique_ptr<Library> makeLibrary(nb::handle type) {
  nb::object delegate = getHook("find_library")(type);
  if (nb::isinstance(delegate, getHook("Torch")))
    return std::make_unique<TorchLibrary>(type, delegate);
  return std::make_unique<Library>(type, delegate);
}

static bool hasDLPack(nb::handle object) {
  static nb::handle name = intern("__dlpack__");
  // A failed look-up costs an exception, which the usual arguments are spared.
  PyObject *pointer = object.ptr();
  if (object.is_none() || PyBool_Check(pointer) || PyLong_CheckExact(pointer) ||
      PyFloat_CheckExact(pointer) || PyUnicode_CheckExact(pointer) ||
      PyTuple_CheckExact(pointer) || PyList_CheckExact(pointer) ||
      PyDict_CheckExact(pointer))
    return false;
  return nb::hasattr(object.type(), name);
}

/// By type. The GIL guards the table, which holds a reference to each.
static auto &getKnownLibraries() {
  static auto &known =
      *new std::unordered_map<PyObject *, std::unique_ptr<Library>>;
  return known;
}

const Library *Library::find(nb::handle object) {
  auto &known = getKnownLibraries();
  nb::handle type = object.type();
  if (auto found = known.find(type.ptr()); found != known.end())
    return found->second.get();
  if (!hasDLPack(object))
    return nullptr;
  std::unique_ptr<Library> library = makeLibrary(type);
  return known.try_emplace(type.inc_ref().ptr(), std::move(library))
      .first->second.get();
}

bool python::isViewable(nb::handle object) {
  if (isArray(object))
    return true;
  if (isNumPyScalar(object) || PyBytes_Check(object.ptr()))
    return false;
  return getKnownLibraries().contains(object.type().ptr()) ||
         hasDLPack(object) || PyObject_CheckBuffer(object.ptr());
}

void python::refuseDerivative(const ArrayView &view) {
  if (view.hasDerivative)
    raiseError(TAZZA_ERROR_VALUE,
               "a tensor requires grad or has a tangent, which would be lost "
               "here. Pass it as an argument of a jitted function, or use "
               "tensor.detach()");
}

static void viewBuffer(nb::handle buffer, ArrayView &view) {
  nb::object memory = own(PyMemoryView_FromObject(buffer.ptr()));
  view.owner = own(PyArray_FromAny(memory.ptr(), /*dtype=*/nullptr,
                                   /*min_depth=*/0, /*max_depth=*/0,
                                   /*flags=*/0, /*context=*/nullptr));
  viewNumPyArray(view.owner, view);
  view.object = nb::borrow(buffer);
}

void python::readView(nb::handle object, ArrayView &view, bool isNew) {
  if (isArray(object))
    return viewNumPyArray(object, view);
  if (viewDeviceArray(object, view))
    return;
  try {
    if (const Library *library = Library::find(object))
      return isNew ? library->readMemory(object, view)
                   : library->read(object, view);
    viewBuffer(object, view);
  } catch (const nb::python_error &error) {
    raiseFrom(error, TAZZA_ERROR_TYPE,
              std::string("cannot read the memory of a ") +
                  nb::inst_name(object).c_str());
  }
}

ArrayView python::inspect(nb::handle array) {
  if (!isViewable(array))
    refuse(TAZZA_ERROR_TYPE, "expected an array, not {}", nb::inst_name(array));
  ArrayView view;
  readView(array, view);
  return view;
}
