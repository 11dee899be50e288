//===- Tree.cpp - Nested containers ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Tree.h"

#include "Bindings.h"
#include "GilPolicy.h"
#include "Hooks.h"
#include "NumPy.h"

#include <unordered_map>
#include <utility>

using namespace tazza;
using namespace tazza::python;

namespace {
struct KnownType {
  /// Keeps its address from being reused.
  nb::object type;
  nb::object splitter;
};
using KnownTypes = std::unordered_map<PyObject *, KnownType>;
} // namespace

/// Classes that are made in a loop must not pile up.
static constexpr size_t kMaxKnownTypes = 256;

/// It is never freed, since a thread may call during exit.
static KnownTypes &getKnownTypes() {
  static auto *types = new KnownTypes;
  return *types;
}

/// Dropping a class may run Python code, which must find the table whole.
static void forgetSplitters() { std::exchange(getKnownTypes(), {}); }

/// The function that takes `object` apart, or None for a leaf or a built-in
/// container.
static nb::object findSplitter(nb::handle object) {
  KnownTypes &types = getKnownTypes();
  nb::object type = nb::borrow(object.type());
  if (auto found = types.find(type.ptr()); found != types.end())
    return found->second.splitter;
  nb::object splitter = isBuiltinContainer(object)
                            ? nb::none()
                            : getHook("choose_splitter")(type);
  if (types.size() >= kMaxKnownTypes)
    forgetSplitters();
  types.try_emplace(type.ptr(), KnownType{type, splitter});
  return splitter;
}

std::optional<Node> Node::split(nb::handle object) {
  if (PyArray_CheckExact(object.ptr()) || object.is(Py_Ellipsis))
    return std::nullopt;
  nb::object splitter = findSplitter(object);
  if (splitter.is_none())
    return std::nullopt;
  nb::object parts = runPython([&] {
    return PyObject_CallFunctionObjArgs(splitter.ptr(), object.ptr(), nullptr);
  });
  return Node{parts[0], parts[1]};
}

nb::object Node::rebuild(nb::handle newChildren) const {
  static nb::handle fill = intern("fill");
  return runPython([&] {
    return PyObject_CallMethodObjArgs(shell.ptr(), fill.ptr(),
                                      newChildren.ptr(), nullptr);
  });
}

void python::bindTree(nb::module_ &scope) {
  scope.def("find_splitter", findSplitter, nb::arg().none());
  scope.def("forget_splitters", forgetSplitters);
}
