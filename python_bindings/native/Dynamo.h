//===- Dynamo.h - Keeps torch.compile out of Tazza's Python -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_DYNAMO_H
#define TAZZA_PYTHON_DYNAMO_H

#include <nanobind/nanobind.h>

namespace tazza::python {

/// Under `torch.compile`, Dynamo runs a call that it cannot trace as it is, but
/// goes on to compile each Python function that the call reaches. It leaves
/// them alone while this lives.
class PausedDynamo {
public:
  PausedDynamo();
  PausedDynamo(const PausedDynamo &) = delete;
  ~PausedDynamo();

private:
  /// Null if Dynamo was not at work.
  nanobind::object callback;
};

/// `types.MethodType`, which the limited API leaves out.
nanobind::handle getMethodType();

/// The `tp_descr_get` of a callable that becomes a method as a function does.
/// Dynamo would look at a `__get__` that is written in Python.
PyObject *bindAsMethod(PyObject *self, PyObject *instance, PyObject *owner);

} // namespace tazza::python

#endif // TAZZA_PYTHON_DYNAMO_H
