//===- Errors.h - Failures as Python exceptions -----------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_ERRORS_H
#define TAZZA_PYTHON_ERRORS_H

#include "tazza/runtime.h"

#include <nanobind/nanobind.h>

#include <string_view>

namespace tazza::python {

namespace nb = nanobind;

/// Throws the subclass of tazza.Error that stands for `status`.
[[noreturn]] void raiseError(tazza_status status, std::string_view message);

/// Throws a message that Python's `str.format` fills in.
template <typename... Values>
[[noreturn]] void refuse(tazza_status status, const char *format,
                         const Values &...values) {
  raiseError(status, nb::str(format).format(values...).c_str());
}

/// Throws an error that `cause`, of another library, led to.
[[noreturn]] void raiseFrom(const nb::python_error &cause, tazza_status status,
                            std::string_view message);

inline void check(tazza_status status) {
  if (status != TAZZA_OK)
    raiseError(status, tazza_last_error());
}

/// Owns the new reference that a C API call returned, or throws its error.
template <typename T>
nb::object own(T *reference) {
  if (!reference)
    throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject *>(reference));
}

/// Does `work` for a type slot, which returns null where it has set an error.
template <typename Work>
PyObject *translateErrors(Work work) {
  try {
    return work().release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// A string that lives forever, for quick lookups by name.
inline nb::handle intern(const char *name) {
  return own(PyUnicode_InternFromString(name)).release();
}

} // namespace tazza::python

#endif // TAZZA_PYTHON_ERRORS_H
