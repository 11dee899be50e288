//===- Tree.h - Nested tuples, lists and dicts ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_TREE_H
#define TAZZA_PYTHON_TREE_H

#include "Errors.h"

namespace tazza::python {

/// Whether `object` holds further arguments or results. This rule, and the
/// order of a walk, must agree with tazza/_base/tree.py.
inline bool isContainer(nb::handle object) {
  PyObject *pointer = object.ptr();
  if (PyTuple_Check(pointer))
    return PyTuple_CheckExact(pointer) || nb::hasattr(object, "_fields");
  return PyList_CheckExact(pointer) || PyDict_CheckExact(pointer);
}

/// Raises RecursionError, where a container holds itself, say.
class RecursionGuard {
public:
  RecursionGuard() {
    if (Py_EnterRecursiveCall(" in nested containers"))
      throw nb::python_error();
  }
  RecursionGuard(const RecursionGuard &) = delete;
  ~RecursionGuard() { Py_LeaveRecursiveCall(); }
};

/// Calls `visit(key, child)` for each child. Only a dict's have keys.
template <typename Visit>
void forEachChild(nb::handle container, Visit visit) {
  RecursionGuard guard;
  PyObject *pointer = container.ptr();
  if (PyDict_CheckExact(pointer)) {
    for (auto [key, child] : nb::borrow<nb::dict>(container))
      visit(nb::borrow(key), nb::borrow(child));
    return;
  }
  auto getItem = PyList_CheckExact(pointer) ? PyList_GetItem : PyTuple_GetItem;
  for (Py_ssize_t i = 0; i < Py_SIZE(pointer); ++i)
    visit(nb::handle(), nb::borrow(getItem(pointer, i)));
}

template <typename Visit>
void forEachLeaf(nb::handle tree, const Visit &visit) {
  if (!isContainer(tree))
    return visit(tree);
  forEachChild(
      tree, [&](nb::handle, nb::handle child) { forEachLeaf(child, visit); });
}

/// A copy of `tree` with `map(leaf)` in place of each leaf.
template <typename Map>
nb::object mapLeaves(nb::handle tree, const Map &map) {
  if (!isContainer(tree))
    return map(tree);
  if (PyDict_CheckExact(tree.ptr())) {
    nb::dict items;
    forEachChild(tree, [&](nb::handle key, nb::handle child) {
      items[key] = mapLeaves(child, map);
    });
    return items;
  }
  nb::list children;
  forEachChild(tree, [&](nb::handle, nb::handle child) {
    children.append(mapLeaves(child, map));
  });
  if (PyList_CheckExact(tree.ptr()))
    return children;
  if (PyTuple_CheckExact(tree.ptr()))
    return nb::tuple(children);
  return tree.type().attr("_make")(children);
}

} // namespace tazza::python

#endif // TAZZA_PYTHON_TREE_H
