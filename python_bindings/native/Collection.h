//===- Collection.h - Slots for Python's cycle collector --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// For a bound class that holds Python objects, and has `traverse` and `clear`.

#ifndef TAZZA_PYTHON_COLLECTION_H
#define TAZZA_PYTHON_COLLECTION_H

#include <nanobind/nanobind.h>

namespace tazza::python {

template <typename Class>
int traverseSlot(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nanobind::inst_ready(self))
    return 0;
  return nanobind::inst_ptr<Class>(self)->traverse(visit, arg);
}

template <typename Class>
int clearSlot(PyObject *self) {
  if (nanobind::inst_ready(self))
    nanobind::inst_ptr<Class>(self)->clear();
  return 0;
}

} // namespace tazza::python

#endif // TAZZA_PYTHON_COLLECTION_H
