//===- Guards.h - Checks that what a trace read is unchanged ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_GUARDS_H
#define TAZZA_PYTHON_GUARDS_H

#include "Contents.h"

#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace tazza::python {

/// Repeats the reads that a traced function made of state that outlives it.
/// tazza/_reads finds out which those are.
class Guards {
public:
  enum class Read { Item, Attribute, Descriptor, Call, Contents };

  /// `missing` stands for the result of a read that fails.
  explicit Guards(nb::object missing) : missing(std::move(missing)) {}
  Guards(const Guards &) = delete;

  /// `source` is a dict, the owner of an attribute, or a function to call.
  /// `key` is a key, a name, or a descriptor, which spares looking that up.
  void add(Read read, nb::object source, nb::object key, nb::object expected);
  /// Returns how many bytes it keeps, unless that would be over `maxBytes`.
  std::optional<int64_t> addContents(nb::object array, int64_t maxBytes);
  /// See Contents::findCopy.
  nb::object findCopy(nb::handle array) const;

  /// The number of the first read whose result differs now. This may run
  /// Python code.
  std::optional<size_t> findChange();
  /// How often there has been none.
  uint64_t countPasses() const { return numPasses; }
  /// The earlier results of all the reads that differ now.
  nb::list listReplaced();

  int traverse(visitproc visit, void *arg) const;
  void clear() {
    copies.clear();
    std::exchange(guards, {});
  }

private:
  struct Guard {
    Read read;
    nb::object source;
    nb::object key;
    nb::object expected;
    /// Where a dict had the item.
    Py_ssize_t position = 0;
    /// What the dict's version was when it last had the item.
    uint64_t version = 0;
    descrgetfunc get = nullptr;
    std::unique_ptr<Contents> contents = nullptr;
  };

  bool holds(Guard &guard) const;
  /// For the reads that are not of an item.
  bool holdsOtherwise(const Guard &guard) const;
  /// Takes over the result of a read, which is null if that failed.
  bool accepts(PyObject *found, nb::handle expected) const;

  nb::object missing;
  std::vector<Guard> guards;
  /// By their origins, from the highest.
  std::map<const char *, const Contents *, std::greater<>> copies;
  uint64_t numPasses = 0;
};

} // namespace tazza::python

#endif // TAZZA_PYTHON_GUARDS_H
