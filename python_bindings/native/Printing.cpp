//===- Printing.cpp - The messages of compiled code -----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Bindings.h"
#include "GilPolicy.h"
#include "Hooks.h"
#include "NumPy.h"

#include <cstring>

using namespace tazza;
using namespace tazza::python;

static void showMessage(const tazza_message &message) {
  nb::list arrays;
  for (const tazza_tensor &tensor :
       std::span(message.values, message.num_values)) {
    ArrayView view;
    view.setType(tensor);
    view.data = static_cast<char *>(tensor.data);
    arrays.append(copyOnHost(view));
  }
  nb::object format = own(PyUnicode_DecodeUTF8(
      message.format, std::strlen(message.format), "replace"));
  getHook("print_message")(format, arrays);
}

/// An exception stays Python's current one, which the call raises when it next
/// looks. Until then, nothing more is shown.
static void printMessage(const tazza_message *message) {
  // What the stream does is no part of the call.
  const tazza_interrupt *interrupt = tazza_set_interrupt(nullptr);
  try {
    PyGILState_STATE gil = PyGILState_Ensure();
    try {
      if (!PyErr_Occurred())
        showMessage(*message);
    } catch (nb::python_error &error) {
      error.restore();
    } catch (const std::exception &) {
      PyErr_NoMemory();
    }
    PyGILState_Release(gil);
  } catch (...) {
    sleepUntilExit();
  }
  tazza_set_interrupt(interrupt);
}

void python::installPrinter() { tazza_set_printer(printMessage); }
