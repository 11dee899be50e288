//===- Module.cpp - The extension module tazza._native --------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#define TAZZA_DEFINE_NUMPY_API
#include "NumPy.h"

#include "Bindings.h"
#include "Errors.h"
#include "GilPolicy.h"
#include "Seeds.h"

using namespace tazza::python;

NB_MODULE(_native, scope) {
  if (PyArray_ImportNumPyAPI() < 0)
    throw nb::python_error();
  // Objects that live until exit are no fault, and a library must not print.
  nb::set_leak_warnings(false);
  // nanobind catches the unwinding of a thread too, which has no exception.
  nb::register_exception_translator(
      [](const std::exception_ptr &error, void *) {
        if (!error)
          sleepUntilExit();
        std::rethrow_exception(error);
      });

  bindArrays(scope);
  bindDeviceArray(scope);
  bindCompiler(scope);
  bindCallable(scope);
  bindDispatcher(scope);
  bindGuards(scope);
  bindOverlaps(scope);
  bindSignature(scope);
  bindTree(scope);
  bindDynamo(scope);
  bindFiles(scope);
  bindFrozenMemory(scope);
  bindHooks(scope);
  installPrinter();

  scope.attr("VERSION") = TAZZA_VERSION;
  scope.attr("MAX_RANK") = TAZZA_MAX_RANK;
  scope.attr("DYNAMIC") = TAZZA_DYNAMIC;
  scope.def("reset_seeds", resetSeeds);
  scope.def("get_num_threads", tazza_get_num_threads);
  scope.def("set_num_threads",
            [](int32_t count) { check(tazza_set_num_threads(count)); });
}
