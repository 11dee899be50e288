//===- ResultMemory.h - Arrays for results ----------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_RESULTMEMORY_H
#define TAZZA_PYTHON_RESULTMEMORY_H

#include "NumPy.h"
#include "tazza/abi.h"

namespace tazza::python {

/// Whether a tensor is large enough for the runtime's pool to pay.
bool isLarge(const tazza_tensor &tensor);

/// A new array that owns its memory, laid out like `tensor`, which is dense in
/// some order.
nb::object allocateOnHost(const tazza_tensor &tensor);

/// Throws the error for a result that another library could not allocate.
[[noreturn]] void reportNoMemory(const nb::python_error &cause,
                                 const tazza_tensor &tensor);

} // namespace tazza::python

#endif // TAZZA_PYTHON_RESULTMEMORY_H
