//===- Files.cpp - What Python shares with the tools ----------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Bindings.h"
#include "Errors.h"
#include "Files/FileKinds.h"
#include "Files/OutputFile.h"
#include "GilPolicy.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>

using namespace tazza;
using namespace tazza::python;

static std::string_view describeFile(const nb::bytes &content) {
  return mlir::tazza::files::describeKind({content.c_str(), content.size()});
}

static void writeFile(const std::filesystem::path &path,
                      const nb::bytes &content) {
  std::string_view bytes(content.c_str(), content.size());
  std::error_code error;
  {
    ReleasedGil released;
    error = mlir::tazza::files::writeFile(path, bytes);
  }
  if (!error)
    return;
  errno = error.value();
  PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
  throw nb::python_error();
}

void python::bindFiles(nb::module_ &scope) {
  scope.def("describe_file", describeFile);
  scope.def("write_file", writeFile);
}
