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

  /// An argument through which the function writes. Compiled code may reach its
  /// memory as another.
  struct Written {
    size_t leaf;
    /// For messages.
    std::string name;
  };

  /// In a tree of results, it stands for the argument of this number.
  struct Updated {
    size_t leaf;
  };

  /// The function's arguments beyond `inputs` each get a fresh seed. A call
  /// returns `resultTree`, with the next result in place of each Ellipsis.
  Callable(const Executable &executable, size_t functionIndex, int32_t device,
           std::vector<Input> inputs, std::span<const Output> results,
           nb::handle resultTree, std::vector<Written> written);

  nb::object call(Leaves &leaves, CallHistory &history) const;

private:
  Executable executable;
  const tazza_function *function;
  /// If so, one call says nothing of how long the next will take.
  bool hasSizesFromData;
  /// As in a Place.
  int32_t device;
  std::vector<Input> inputs;
  std::vector<Written> written;
  /// One for each Ellipsis and each `Updated` of the tree.
  std::vector<Output> outputs;
  nb::object resultTree;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_CALLABLE_H
