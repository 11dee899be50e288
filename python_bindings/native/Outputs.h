//===- Outputs.h - Where a call's results go --------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_OUTPUTS_H
#define TAZZA_PYTHON_OUTPUTS_H

#include "NumPy.h"
#include "tazza/abi.h"

#include <memory_resource>
#include <span>
#include <vector>

namespace tazza::python {

/// What a result becomes in Python. The last two have rank 0.
enum class Form { Array, NumPyScalar, PythonScalar };

struct ResultType {
  nb::object dtype;
  Form form;
};

/// The arrays that receive one call's results: new ones, or those of `out=`.
class Outputs {
public:
  /// Points each of `tensors` at memory that overlaps none of `inputs`. `out`
  /// may be null; if it does not fit the results, this throws.
  Outputs(std::span<tazza_tensor> tensors, std::span<const ResultType> types,
          nb::handle out, std::span<const nb::object> inputs,
          std::pmr::memory_resource *memory);

  /// Returns the finished result `number`, having put it where it belongs.
  nb::object deliver(size_t number);

private:
  void readTargets(nb::handle out, std::span<const tazza_tensor> tensors);
  bool canWriteInPlace(size_t number, std::span<const nb::object> inputs) const;

  std::span<const ResultType> types;
  /// The arrays of `out=`, if it was given.
  std::pmr::vector<nb::object> targets;
  /// The arrays that compiled code writes.
  std::pmr::vector<nb::object> buffers;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_OUTPUTS_H
