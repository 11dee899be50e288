//===- Leaves.h - The flattened arguments of a call -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_LEAVES_H
#define TAZZA_PYTHON_LEAVES_H

#include "ArrayView.h"

#include <memory_resource>
#include <span>
#include <vector>

namespace tazza::python {

/// One call's arguments and the arrays of its `out=`. Each array is read once.
class Leaves {
public:
  struct Leaf {
    nb::object object;
    /// Null unless it is an array.
    const ArrayView *view;
  };

  explicit Leaves(std::pmr::memory_resource *memory);
  Leaves(const Leaves &) = delete;
  ~Leaves();

  /// A static argument is not read as an array.
  const Leaf &addArgument(nb::handle object, bool isStatic = false);
  /// `given` may be None.
  void setOut(nb::handle given);
  /// Views an array that the call has made, and keeps it for as long.
  const ArrayView &keep(nb::handle array) {
    return addView(array, /*isNew=*/true);
  }

  std::span<const Leaf> getArguments() const { return arguments; }
  /// The argument of this number, which code was compiled to take as an array.
  const ArrayView &getArray(size_t number) const;
  bool hasOut() const { return !out.is_none(); }
  nb::handle getOut() const { return out; }
  std::span<const ArrayView *const> getTargets() const { return targets; }
  std::pmr::memory_resource *getMemory() const {
    return views.get_allocator().resource();
  }

  /// The array on `device` whose library and stream the call takes, if any.
  const ArrayView *findModel(int32_t device) const;

private:
  const ArrayView &addView(nb::handle array, bool isNew);

  std::pmr::vector<Leaf> arguments;
  std::pmr::vector<const ArrayView *> targets;
  std::pmr::vector<ArrayView *> views;
  nb::object out = nb::none();
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_LEAVES_H
