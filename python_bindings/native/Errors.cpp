//===- Errors.cpp - Failures as Python exceptions -------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Errors.h"

#include "Hooks.h"

#include <string>

using namespace tazza;
using namespace tazza::python;

static nb::object makeError(tazza_status status, std::string_view message) {
  // A message may quote bytes of a damaged file.
  nb::object text =
      own(PyUnicode_DecodeUTF8(message.data(), message.size(), "replace"));
  return getHook("from_status")(status, text);
}

[[noreturn]] static void throwError(nb::handle error) {
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void python::raiseError(tazza_status status, std::string_view message) {
  throwError(makeError(status, message));
}

void python::raiseFrom(const nb::python_error &cause, tazza_status status,
                       std::string_view message) {
  nb::object base = getHook("Error");
  if (!cause.matches(PyExc_Exception) || cause.matches(base))
    throwError(cause.value());
  // PyTorch appends a C++ backtrace.
  std::string reason = nb::str(cause.value()).c_str();
  reason = reason.substr(0, reason.find('\n'));
  nb::object error = makeError(status, std::string(message) + ": " + reason);
  PyException_SetCause(error.ptr(), cause.value().inc_ref().ptr());
  throwError(error);
}
