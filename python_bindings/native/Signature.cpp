//===- Signature.cpp - What a call's arguments select ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Signature.h"

#include "NumPy.h"
#include "TorchLibrary.h"
#include "Tree.h"

#include <algorithm>
#include <bit>

using namespace tazza::python;

Signature::Signature(Leaves &leaves)
    : words(leaves.getMemory()), objects(leaves.getMemory()), leaves(leaves) {
  words.reserve(64);
}

void Signature::addArgument(nb::handle name, nb::handle value, bool isStatic) {
  if (name) {
    addTag(Tag::Keyword);
    addObject(name);
  }
  addTree(value, isStatic);
}

void Signature::setOut(nb::handle out) {
  leaves.setOut(out);
  for (const ArrayView *target : leaves.getTargets()) {
    addTag(Tag::Out);
    addWord(target->place.device);
    if (TorchLibrary::of(*target))
      addOrder(*target);
  }
}

void Signature::addTree(nb::handle tree, bool isStatic) {
  if (!isContainer(tree))
    return addLeaf(tree, isStatic);
  addTag(Tag::Begin);
  addObject(tree.type());
  forEachChild(tree, [&](nb::handle key, nb::handle child) {
    if (key)
      addStatic(key);
    addTree(child, isStatic);
  });
  addTag(Tag::End);
}

void Signature::addLeaf(nb::handle leaf, bool isStatic) {
  if (const ArrayView *view = leaves.addArgument(leaf, isStatic).view)
    return addArray(*view);
  bool isRunTimeScalar =
      !isStatic &&
      (PyFloat_CheckExact(leaf.ptr()) ||
       (isNumPyScalar(leaf) && !PyArray_IsScalar(leaf.ptr(), Character)));
  if (!isRunTimeScalar)
    return addStatic(leaf);
  addTag(Tag::Scalar);
  addObject(leaf.type());
}

void Signature::addArray(const ArrayView &view) {
  // Python refuses most of NumPy's subclasses.
  if (!PyArray_CheckExact(view.object.ptr()) && isArray(view.object)) {
    addTag(Tag::Object);
    addObject(view.object.type());
  }
  addTag(Tag::Array);
  addWord(uint64_t(view.place.device) << 32 | view.rank << 16 | view.dtype);
  for (int64_t size : view.getSizes())
    addWord(size);
  if (view.hasDerivative)
    addTag(Tag::Derivative);
  addOrder(view);
}

void Signature::addOrder(const ArrayView &view) {
  AxisOrder order = chooseOrder(view);
  addWord(order.getBits());
  // Results follow a tensor's layout, and not another array's.
  if (order != AxisOrder() && TorchLibrary::of(view))
    addTag(Tag::Tensor);
}

/// Numbers go by their bits: -0.0 equals 0.0 and (1,) equals (1.0,), yet they
/// give other results, and NaN equals nothing.
void Signature::addStatic(nb::handle value) {
  if (PyLong_CheckExact(value.ptr())) {
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (!overflow) {
      addTag(Tag::Int);
      return addWord(number);
    }
  }
  if (PyFloat_CheckExact(value.ptr())) {
    addTag(Tag::Float);
    return addWord(std::bit_cast<uint64_t>(PyFloat_AsDouble(value.ptr())));
  }
  if (isContainer(value)) {
    addTag(Tag::Begin);
    addObject(value.type());
    forEachChild(value, [&](nb::handle, nb::handle item) { addStatic(item); });
    return addTag(Tag::End);
  }
  addTag(Tag::Object);
  if (isNumPyScalar(value)) {
    addObject(value.attr("dtype"));
    return addObject(value.attr("tobytes")());
  }
  addObject(value);
}

void Signature::addWord(uint64_t word) {
  words.push_back(word);
  hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15;
}

void Signature::addObject(nb::handle object) {
  objects.push_back(nb::borrow(object));
  Py_hash_t objectHash = PyObject_Hash(object.ptr());
  // What has no hash will miss, and be refused with a fuller message.
  if (objectHash == -1) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError))
      throw nb::python_error();
    PyErr_Clear();
  }
  addWord(objectHash);
}

Signature::Key::Key(const Signature &signature)
    : words(signature.words.begin(), signature.words.end()),
      objects(signature.objects.begin(), signature.objects.end()) {}

bool Signature::Key::matches(const Signature &signature) const {
  auto areSame = [](nb::handle lhs, nb::handle rhs) {
    return lhs.is(rhs) || (lhs.type().is(rhs.type()) && lhs.equal(rhs));
  };
  return std::ranges::equal(words, signature.words) &&
         std::ranges::equal(objects, signature.objects, areSame);
}
