//===- Library.h - Arrays that are not NumPy's ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_LIBRARY_H
#define TAZZA_PYTHON_LIBRARY_H

#include "ArrayView.h"
#include "DLPack.h"

namespace tazza::python {

/// Serves one type of array that has `__dlpack__`. What differs between such
/// libraries is in tazza/_interop/libraries.py, unless every call needs it
/// quickly.
class Library {
public:
  /// Null if the object has no `__dlpack__`. A library lives forever.
  static const Library *find(nb::handle object);

  Library(nb::handle type, const nb::object &delegate);
  virtual ~Library() = default;

  virtual void read(nb::handle array, ArrayView &view) const {
    readMemory(array, view);
  }
  /// Enough for an array that is no more than its memory.
  void readMemory(nb::handle array, ArrayView &view) const;

  /// A new array like `tensor` on the device of `model`, or None if the library
  /// would rather adopt one of Tazza's making.
  virtual nb::object allocate(const ArrayView &model,
                              const tazza_tensor &tensor) const;

  /// The library's array for a result whose work is queued.
  nb::object adopt(const ArrayView &model, const ArrayView &result) const;

  /// Whether it frees memory in the order of a stream that Tazza can join.
  bool hasStreams() const { return tellsStreams; }

  /// Whether `array[...] = other` works.
  bool canAssign() const { return isAssignable; }

  void noteWrite(nb::handle array) const;

protected:
  nb::handle getDelegate() const { return delegate; }

private:
  void *getStream(int32_t device) const;

  nb::object delegate;
  const dlpack::ExchangeApi *api;
  bool tellsStreams;
  bool isMutable;
  bool isAssignable;
};

/// Whether it is an array of any library, or a buffer other than `bytes`.
bool isViewable(nb::handle object);

/// For wherever the array would be no more than its values.
void refuseDerivative(const ArrayView &view);

/// Requires isViewable(object). An array that Tazza has just made, `isNew`,
/// needs fewer checks.
void readView(nb::handle object, ArrayView &view, bool isNew = false);

/// Reads a view, and refuses what is no array.
ArrayView inspect(nb::handle array);

} // namespace tazza::python

#endif // TAZZA_PYTHON_LIBRARY_H
