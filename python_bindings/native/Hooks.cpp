//===- Hooks.cpp - What the extension leaves to Python --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Hooks.h"

#include "Bindings.h"

namespace nb = nanobind;
using namespace tazza;

/// A dict by name. It is never freed, since a thread may call during exit.
static nb::handle hooks;

nb::object python::getHook(const char *name) { return hooks[name]; }

static nb::object addHook(nb::object hook) {
  hooks[hook.attr("__name__")] = hook;
  return hook;
}

void python::bindHooks(nb::module_ &scope) {
  hooks = nb::dict().release();
  scope.def("hook", addHook);
}
