//===- Dynamo.cpp - Keeps torch.compile out of Tazza's Python -------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// `torch.compiler.disable` does the same, but only once PyTorch is imported,
// which may be after Tazza is.

#include "Dynamo.h"

#include "Bindings.h"
#include "Errors.h"
#include "GilPolicy.h"

using namespace tazza;
using namespace tazza::python;

/// Dynamo's `set_eval_frame`, once it is loaded. The GIL guards this.
static nb::handle setCallback;

static bool findDynamo() {
  static nb::handle name = intern("torch._dynamo.eval_frame");
  if (setCallback)
    return true;
  if (PyObject *loaded = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr()))
    setCallback = nb::getattr(loaded, "set_eval_frame", nullptr).release();
  return setCallback.is_valid();
}

PausedDynamo::PausedDynamo() {
  if (!findDynamo())
    return;
  nb::object previous = setCallback(nb::none());
  if (!previous.is_none())
    callback = std::move(previous);
}

PausedDynamo::~PausedDynamo() {
  if (!callback)
    return;
  nb::error_scope keepsPendingError;
  Py_XDECREF(
      PyObject_CallFunctionObjArgs(setCallback.ptr(), callback.ptr(), nullptr));
}

nb::handle python::getMethodType() {
  // The GIL guards this. An import may release it, so a C++ guard could hang.
  static nb::handle type;
  if (!type)
    type = nb::getattr(nb::module_::import_("types"), "MethodType").release();
  return type;
}

PyObject *python::bindAsMethod(PyObject *self, PyObject *instance, PyObject *) {
  return translateErrors([&] {
    if (!instance || instance == Py_None)
      return nb::borrow(self);
    return getMethodType()(nb::handle(self), nb::handle(instance));
  });
}

namespace {
/// Calls its own `__wrapped__`. Dynamo cannot look into a call that is native.
struct Opaque {};
} // namespace

static PyObject *callWrapped(PyObject *self, PyObject *args, PyObject *kwargs) {
  return translateErrors([&] {
    static nb::handle name = intern("__wrapped__");
    PausedDynamo paused;
    nb::object function = nb::getattr(self, name);
    return runPython(
        [&] { return PyObject_Call(function.ptr(), args, kwargs); });
  });
}

void python::bindDynamo(nb::module_ &scope) {
  static const PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void *>(callWrapped)},
      {Py_tp_descr_get, reinterpret_cast<void *>(bindAsMethod)},
      {0, nullptr}};
  nb::class_<Opaque>(scope, "Opaque", nb::type_slots(slots)).def(nb::init<>());
}
