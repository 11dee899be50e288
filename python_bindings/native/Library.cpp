//===- Library.cpp - Arrays that are not NumPy's --------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Library.h"

#include "DeviceArray.h"
#include "Errors.h"
#include "NumPy.h"

#include <array>
#include <memory>
#include <unordered_map>

using namespace tazza;
using namespace tazza::python;

static nb::handle intern(const char *name) {
  return own(PyUnicode_InternFromString(name)).release();
}

static nb::object getDevice(Place place) {
  return place.isHost() ? nb::none() : nb::int_(place.device);
}

Library::Library(nb::handle type, nb::object delegate)
    : delegate(delegate), api(dlpack::ExchangeApi::find(type)),
      tellsStreams(api || nb::cast<bool>(delegate.attr("has_streams"))),
      isMutable(nb::cast<bool>(delegate.attr("is_mutable"))),
      isAssignable(nb::cast<bool>(delegate.attr("can_assign"))) {}

void Library::read(nb::handle array, ArrayView &view) const {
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
  return delegate.attr("allocate")(model.object, makeTuple(getSizes(tensor)),
                                   getNumPyDType(tensor.dtype),
                                   getDevice(model.place));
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

namespace {
/// A tensor's memory does not tell all: it may have a gradient, or stand for
/// its own negation. Results come from `new_empty`, and not from DLPack's
/// allocator, whose tensors cannot be resized and ignore `record_stream`.
class TorchLibrary final : public Library {
public:
  TorchLibrary(nb::handle type, nb::object delegate)
      : Library(type, delegate), torch(delegate.attr("module")),
        isGradEnabled(torch.attr("is_grad_enabled")),
        isNegated(type.attr("is_neg")), newEmpty(type.attr("new_empty")) {}

  void read(nb::handle array, ArrayView &view) const override {
    static nb::handle requiresGrad = intern("requires_grad");
    if (nb::getattr(array, requiresGrad).is(Py_True) &&
        isGradEnabled().is(Py_True))
      raiseError(TAZZA_ERROR_VALUE,
                 "a tensor requires grad, but PyTorch cannot differentiate "
                 "through this call. Pass tensor.detach(), call under "
                 "torch.no_grad(), or use tz.vjp in a torch.autograd.Function");
    if (isNegated(array).is(Py_False))
      return Library::read(array, view);
    Library::read(array.attr("resolve_neg")(), view);
    view.isWritable = false;
  }

  nb::object allocate(const ArrayView &model,
                      const tazza_tensor &tensor) const override {
    static nb::handle dtypeKeyword = nb::make_tuple(intern("dtype")).release();
    // PyTorch parses sizes quicker one by one than as a tuple.
    nb::tuple shape = makeTuple(getSizes(tensor));
    std::array<PyObject *, TAZZA_MAX_RANK + 2> arguments;
    size_t count = 0;
    arguments[count++] = model.object.ptr();
    for (nb::handle size : shape)
      arguments[count++] = size.ptr();
    if (tensor.rank == 0)
      arguments[count++] = shape.ptr();
    nb::handle keywords;
    if (tensor.dtype != model.dtype) {
      nb::object &dtype = dtypes[tensor.dtype];
      if (!dtype)
        dtype = torch.attr(tazza_dtype_name(tensor.dtype));
      arguments[count] = dtype.ptr();
      keywords = dtypeKeyword;
    }
    return own(PyObject_Vectorcall(newEmpty.ptr(), arguments.data(), count,
                                   keywords.ptr()));
  }

private:
  nb::object torch;
  nb::object isGradEnabled;
  nb::object isNegated;
  nb::object newEmpty;
  /// Looked up on first use, since older versions lack some.
  mutable std::array<nb::object, TAZZA_FLOAT64 + 1> dtypes;
};
} // namespace

static std::unique_ptr<Library> makeLibrary(nb::handle type) {
  nb::module_ libraries = nb::module_::import_("tazza._libraries");
  nb::object delegate = libraries.attr("find_library")(type);
  if (nb::isinstance(delegate, libraries.attr("Torch")))
    return std::make_unique<TorchLibrary>(type, delegate);
  return std::make_unique<Library>(type, delegate);
}

static bool hasDLPack(nb::handle object) {
  static nb::handle name = intern("__dlpack__");
  // Unlike getattr, this makes no exception for each static argument.
  return _PyType_Lookup(Py_TYPE(object.ptr()), name.ptr());
}

const Library *Library::find(nb::handle object) {
  // The GIL guards the table, which holds a reference to each type.
  static auto &known =
      *new std::unordered_map<PyObject *, std::unique_ptr<Library>>;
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
  return hasDLPack(object) || PyObject_CheckBuffer(object.ptr());
}

static void viewBuffer(nb::handle buffer, ArrayView &view) {
  nb::object memory = own(PyMemoryView_FromObject(buffer.ptr()));
  view.owner = own(PyArray_FromAny(memory.ptr(), /*dtype=*/nullptr,
                                   /*min_depth=*/0, /*max_depth=*/0,
                                   /*flags=*/0, /*context=*/nullptr));
  viewNumPyArray(view.owner, view);
  view.object = nb::borrow(buffer);
}

void python::readView(nb::handle object, ArrayView &view) {
  if (isArray(object))
    return viewNumPyArray(object, view);
  if (viewDeviceArray(object, view))
    return;
  try {
    if (const Library *library = Library::find(object))
      return library->read(object, view);
    viewBuffer(object, view);
  } catch (const nb::python_error &error) {
    raiseFrom(error, TAZZA_ERROR_TYPE,
              std::string("cannot read the memory of a ") +
                  nb::inst_name(object).c_str());
  }
}
