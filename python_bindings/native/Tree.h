//===- Tree.h - Nested containers -------------------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_PYTHON_TREE_H
#define TAZZA_PYTHON_TREE_H

#include "Errors.h"

#include <optional>

namespace tazza::python {

/// Whether `object` is a tuple, a list or a dict. This rule, and the
/// order of a walk, must agree with tazza/_base/tree.py.
inline bool isBuiltinContainer(nb::handle object) {
  PyObject *pointer = object.ptr();
  if (PyTuple_Check(pointer))
    return PyTuple_CheckExact(pointer) || nb::hasattr(object, "_fields");
  return PyList_CheckExact(pointer) || PyDict_CheckExact(pointer);
}

/// Any other container, as tazza/_base/nodes.py takes it apart.
struct Node {
  /// Gives nothing for a leaf.
  static std::optional<Node> split(nb::handle object);
  nb::object rebuild(nb::handle newChildren) const;

  /// All that it holds but its children.
  nb::object shell;
  /// A tuple.
  nb::object children;
};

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

/// Calls `visit(key, child)` for each child of a built-in container. Only a
/// dict's have keys.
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
  if (!isBuiltinContainer(tree)) {
    if (std::optional<Node> node = Node::split(tree))
      return forEachLeaf(node->children, visit);
    return visit(tree);
  }
  forEachChild(
      tree, [&](nb::handle, nb::handle child) { forEachLeaf(child, visit); });
}

/// A copy of `tree` with `map(leaf)` in place of each leaf.
template <typename Map>
nb::object mapLeaves(nb::handle tree, const Map &map) {
  if (!isBuiltinContainer(tree)) {
    if (std::optional<Node> node = Node::split(tree))
      return node->rebuild(mapLeaves(node->children, map));
    return map(tree);
  }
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
