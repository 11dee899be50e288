//===- Callable.h - A compiled function on Python values --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_CALLABLE_H
#define TAZZA_PYTHON_CALLABLE_H

#include "Executable.h"
#include "GilPolicy.h"
#include "Outputs.h"

namespace tazza::python {

/// What is learnt from calls whose arguments have one signature.
struct CallHistory {
  GilPolicy shapes;
  GilPolicy run;
};

class Callable {
public:
  /// Where an argument of the compiled function comes from.
  struct Input {
    size_t leaf;
    AxisOrder order;
  };

  /// The function's arguments beyond `inputs` each get a fresh seed. A call
  /// returns `resultTree`, with the next result in place of each Ellipsis.
  Callable(const Executable &executable, size_t functionIndex, int32_t device,
           std::vector<Input> inputs, std::vector<Output> results,
           nb::object resultTree);

  nb::object call(Leaves &leaves, CallHistory &history) const;

private:
  Executable executable;
  const tazza_function *function;
  /// If so, one call says nothing of how long the next will take.
  bool hasSizesFromData;
  /// As in a Place.
  int32_t device;
  std::vector<Input> inputs;
  std::vector<Output> results;
  nb::object resultTree;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_CALLABLE_H
