//===- Bindings.h - The parts of tazza._native ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_BINDINGS_H
#define TAZZA_PYTHON_BINDINGS_H

#include <nanobind/nanobind.h>

namespace tazza::python {

/// tazza/_native.pyi describes what these add to `scope`.
void bindArrays(nanobind::module_ &scope);
void bindDeviceArray(nanobind::module_ &scope);
void bindCompiler(nanobind::module_ &scope);
void bindCallable(nanobind::module_ &scope);
void bindDispatcher(nanobind::module_ &scope);
void bindGuards(nanobind::module_ &scope);
void bindOverlaps(nanobind::module_ &scope);
void bindSignature(nanobind::module_ &scope);
void bindTree(nanobind::module_ &scope);
void bindDynamo(nanobind::module_ &scope);
void bindFiles(nanobind::module_ &scope);
void bindFrozenMemory(nanobind::module_ &scope);
void bindHooks(nanobind::module_ &scope);

/// Has compiled code print through the hook `print_message`.
void installPrinter();

} // namespace tazza::python

#endif // TAZZA_PYTHON_BINDINGS_H
