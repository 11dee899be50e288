//===- Entry.cpp - What an exported library's functions call --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// These are the only symbols that the runtime shows to the rest of a program.
// Libraries from different releases may share them, so their names hold the ABI
// version of the modules that they can serve.

#include "core/Error.h"
#include "export/CpuLevel.h"
#include "export/PaddedRows.h"
#include "tazza/runtime.h"

using namespace tazza::runtime;

using Modules = const tazza_module *const *;
using Tensors = tazza_tensor *const *;

static const tazza_module *selectModule(Modules modules) {
  for (int level = getCpuLevel(); level >= 0; --level)
    if (modules[level])
      return modules[level];
  int needed = getCpuLevel();
  while (!modules[needed])
    ++needed;
  fail(TAZZA_ERROR_UNSUPPORTED,
       "this library needs a CPU with %s, but only %s is available",
       getLevelName(needed), getLevelName(getCpuLevel()));
  return nullptr;
}

/// Finds the function, and hands `body` its tensors as two dense lists.
template <typename Body>
static tazza_status withTensors(Modules modules, int32_t number,
                                const tazza_context *context, Tensors given,
                                Body body) {
  const tazza_module *module = selectModule(modules);
  if (!module)
    return TAZZA_ERROR_UNSUPPORTED;
  const tazza_function &function = module->functions[number];
  int32_t count = function.num_arguments + function.num_results;

  // A CUDA function ignores the context's allocator.
  Frame frame(function.device_code ? nullptr : context);
  constexpr int32_t kFewTensors = 12;
  tazza_tensor few[kFewTensors], *tensors = few;
  if (count > kFewTensors)
    tensors = static_cast<tazza_tensor *>(
        frame.allocateOnHost(count * sizeof(tazza_tensor)));
  if (!tensors)
    return TAZZA_ERROR_MEMORY;
  for (int32_t i = 0; i < count; ++i) {
    bool isResult = i >= function.num_arguments;
    if (!given[i])
      return fail(TAZZA_ERROR_VALUE, "function '%s': %s %d is null",
                  function.name, isResult ? "result" : "argument",
                  isResult ? i - function.num_arguments : i);
    tensors[i] = *given[i];
  }
  if (!function.device_code)
    if (tazza_status status = packPaddedRows(function, frame, given, tensors))
      return status;
  return body(function, tensors, tensors + function.num_arguments);
}

static tazza_status callExported(Modules modules, int32_t number,
                                 const tazza_context *context, Tensors given) {
  auto call = [&](const tazza_function &function, tazza_tensor *arguments,
                  tazza_tensor *results) {
    return tazza_call(&function, context, arguments, results);
  };
  return withTensors(modules, number, context, given, call);
}

static tazza_status findShapes(Modules modules, int32_t number,
                               const tazza_context *context, Tensors given) {
  auto describe = [&](const tazza_function &function, tazza_tensor *arguments,
                      tazza_tensor *results) -> tazza_status {
    if (tazza_status status = tazza_prepare(&function, context, arguments,
                                            results, /*plan=*/nullptr))
      return status;
    for (int32_t i = 0; i < function.num_results; ++i)
      *given[function.num_arguments + i] = results[i];
    return TAZZA_OK;
  };
  return withTensors(modules, number, context, given, describe);
}

#define TAZZA_DEFINE_ENTRIES(prefix)                                           \
  extern "C" const tazza_module *prefix##select(Modules modules) {             \
    return selectModule(modules);                                              \
  }                                                                            \
  extern "C" tazza_status prefix##call(Modules modules, int32_t number,        \
                                       const tazza_context *context,           \
                                       Tensors given) {                        \
    return callExported(modules, number, context, given);                      \
  }                                                                            \
  extern "C" tazza_status prefix##shapes(Modules modules, int32_t number,      \
                                         const tazza_context *context,         \
                                         Tensors given) {                      \
    return findShapes(modules, number, context, given);                        \
  }                                                                            \
  extern "C" const char *prefix##last_error() { return tazza_last_error(); }

#ifdef TAZZA_WITHOUT_CUDA
TAZZA_DEFINE_ENTRIES(tazza_export1_)
TAZZA_DEFINE_ENTRIES(tazza_export2_)
#else
TAZZA_DEFINE_ENTRIES(tazza_export1_cuda_)
TAZZA_DEFINE_ENTRIES(tazza_export2_cuda_)
#endif
