//===- Hooks.h - What the extension leaves to Python ------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_HOOKS_H
#define TAZZA_PYTHON_HOOKS_H

#include <nanobind/nanobind.h>

namespace tazza::python {

/// The function or class of this name that the package has marked with
/// `@_native.hook`. The extension lies under all of the package's layers, so it
/// imports none.
nanobind::object getHook(const char *name);

} // namespace tazza::python

#endif // TAZZA_PYTHON_HOOKS_H
