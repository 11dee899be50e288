//===- Errors.cpp - Failures as Python exceptions -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Errors.h"

using namespace tazza;

void python::raiseError(tazza_status status, std::string_view message) {
  // A message may quote bytes of a damaged file.
  nb::object text =
      own(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  nb::object error =
      nb::module_::import_("tazza._errors").attr("from_status")(status, text);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}
