//===- Guards.cpp - Checks that what a trace read is unchanged ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Guards.h"

#include "Bindings.h"
#include "Collection.h"
#include "Dynamo.h"
#include "GilPolicy.h"
#include "NumPy.h"
#include "Tree.h"

#include <nanobind/stl/optional.h>

#include <bit>

using namespace tazza;
using namespace tazza::python;
using namespace nb::literals;

/// Whether one can stand for the other: they are one object, or are immutable
/// and alike in type and bits.
static bool areSame(nb::handle lhs, nb::handle rhs) {
  if (lhs.is(rhs))
    return true;
  if (!lhs.type().is(rhs.type()))
    return false;
  PyObject *left = lhs.ptr(), *right = rhs.ptr();
  if (PyFloat_CheckExact(left))
    return std::bit_cast<uint64_t>(PyFloat_AsDouble(left)) ==
           std::bit_cast<uint64_t>(PyFloat_AsDouble(right));
  if (PyTuple_CheckExact(left)) {
    if (Py_SIZE(left) != Py_SIZE(right))
      return false;
    RecursionGuard guard;
    for (Py_ssize_t i = 0; i < Py_SIZE(left); ++i)
      if (!areSame(PyTuple_GetItem(left, i), PyTuple_GetItem(right, i)))
        return false;
    return true;
  }
  if (PyArray_IsScalar(left, Number))
    return lhs.attr("tobytes")().equal(rhs.attr("tobytes")());
  // Each look-up of a method binds it anew.
  bool goesByValue = PyLong_CheckExact(left) || PyUnicode_CheckExact(left) ||
                     PyBytes_CheckExact(left) || PyCFunction_Check(left) ||
                     lhs.type().is(getMethodType());
  return goesByValue && lhs.equal(rhs);
}

/// From where `PyDict_Next` gives that very key, if that is quick to find out.
static Py_ssize_t findPosition(nb::handle dict, nb::handle key) {
  constexpr int kMaxSteps = 4096;
  Py_ssize_t next = 0;
  for (int step = 0; step < kMaxSteps; ++step) {
    Py_ssize_t position = next;
    PyObject *found;
    if (!PyDict_Next(dict.ptr(), &next, &found, nullptr))
      break;
    if (found == key.ptr())
      return position;
  }
  return 0;
}

/// Python 3.11 has a positive number that changes whenever a dict does.
static std::optional<uint64_t> getVersion([[maybe_unused]] PyObject *dict) {
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyDictObject *>(dict)->ma_version_tag;
#else
  return std::nullopt;
#endif
}

void Guards::add(Read read, nb::object source, nb::object key,
                 nb::object expected) {
  auto get = reinterpret_cast<descrgetfunc>(
      PyType_GetSlot(Py_TYPE(key.ptr()), Py_tp_descr_get));
  if (read == Read::Contents || (read == Read::Descriptor && !get) ||
      (read == Read::Item && !PyDict_Check(source.ptr())))
    raiseError(TAZZA_ERROR_INTERNAL, "a guard has the wrong kind of source");
  Py_ssize_t position = read == Read::Item ? findPosition(source, key) : 0;
  guards.push_back({read, std::move(source), std::move(key),
                    std::move(expected), position, /*version=*/0, get});
}

std::optional<int64_t> Guards::addContents(nb::object array, int64_t maxBytes) {
  std::optional<Contents> contents = Contents::record(array, maxBytes);
  if (!contents)
    return std::nullopt;
  guards.push_back({Read::Contents, std::move(array), nb::none(), nb::none(),
                    /*position=*/0, /*version=*/0, /*get=*/nullptr,
                    std::make_unique<Contents>(std::move(*contents))});
  const Contents *added = guards.back().contents.get();
  if (added->getOrigin())
    copies.try_emplace(added->getOrigin(), added);
  return added->countBytes();
}

nb::object Guards::findCopy(nb::handle array) const {
  if (!isArray(array) || PyDataType_REFCHK(PyArray_DESCR(asArray(array))))
    return nb::none();
  auto nearest = copies.lower_bound(PyArray_BYTES(asArray(array)));
  return nearest == copies.end() ? nb::none()
                                 : nearest->second->findCopy(array);
}

bool Guards::accepts(PyObject *found, nb::handle expected) const {
  if (found)
    return areSame(nb::steal(found), expected);
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
    throw nb::python_error();
  PyErr_Clear();
  return expected.is(missing);
}

[[gnu::always_inline]] inline bool Guards::holds(Guard &guard) const {
  if (guard.read != Read::Item)
    return holdsOtherwise(guard);
  PyObject *source = guard.source.ptr(), *key = guard.key.ptr();
  std::optional<uint64_t> version = getVersion(source);
  if (version && *version == guard.version)
    return true;
  // Items seldom move, and looking there first takes a third of a look-up.
  Py_ssize_t position = guard.position;
  PyObject *name, *item;
  if (!PyDict_Next(source, &position, &name, &item) || name != key)
    item = PyDict_GetItemWithError(source, key);
  if (item != guard.expected.ptr() &&
      !accepts(Py_XNewRef(item), guard.expected))
    return false;
  guard.version = version.value_or(0);
  return true;
}

bool Guards::holdsOtherwise(const Guard &guard) const {
  PyObject *source = guard.source.ptr(), *key = guard.key.ptr();
  if (guard.read == Read::Contents)
    return guard.contents->matches(guard.source);
  PyObject *found;
  try {
    if (guard.read == Read::Descriptor)
      found = guard.get(key, source, nullptr);
    else if (guard.read == Read::Attribute)
      found = PyObject_GetAttr(source, key);
    else
      found = PyObject_CallNoArgs(source);
  } catch (...) {
    sleepUntilExit();
  }
  if (found != guard.expected.ptr())
    return accepts(found, guard.expected);
  Py_DECREF(found);
  return true;
}

std::optional<size_t> Guards::findChange() {
  size_t next = 0;
  try {
    for (Guard &guard : guards) {
      if (!holds(guard))
        return next;
      ++next;
    }
  } catch (const nb::python_error &error) {
    // Tracing again will show whether that matters.
    if (error.matches(PyExc_Exception))
      return next;
    throw;
  }
  ++numPasses;
  return std::nullopt;
}

nb::list Guards::listReplaced() {
  nb::list replaced;
  for (Guard &guard : guards)
    if (guard.read != Read::Contents && !holds(guard))
      replaced.append(guard.expected);
  return replaced;
}

int Guards::traverse(visitproc visit, void *arg) const {
  for (const Guard &guard : guards) {
    Py_VISIT(guard.source.ptr());
    Py_VISIT(guard.key.ptr());
    Py_VISIT(guard.expected.ptr());
  }
  return 0;
}

void python::bindGuards(nb::module_ &scope) {
  static const PyType_Slot slots[] = {
      {Py_tp_traverse, reinterpret_cast<void *>(&traverseSlot<Guards>)},
      {Py_tp_clear, reinterpret_cast<void *>(&clearSlot<Guards>)},
      {0, nullptr}};
  scope.def("are_same", areSame, nb::arg().none(), nb::arg().none());
  nb::enum_<Guards::Read>(scope, "Read")
      .value("ITEM", Guards::Read::Item)
      .value("ATTRIBUTE", Guards::Read::Attribute)
      .value("DESCRIPTOR", Guards::Read::Descriptor)
      .value("CALL", Guards::Read::Call);
  nb::class_<Guards>(scope, "Guards", nb::type_slots(slots))
      .def(nb::init<nb::object>(), "missing"_a)
      .def("add", &Guards::add, "read"_a, "source"_a, "key"_a.none(),
           "expected"_a.none())
      .def("add_contents", &Guards::addContents, "array"_a, "max_bytes"_a)
      .def("find_copy", &Guards::findCopy)
      .def("list_replaced", &Guards::listReplaced)
      .def("find_change", &Guards::findChange)
      .def_prop_ro("pass_count", &Guards::countPasses);
}
