//===- Leaves.cpp - The flattened arguments of a call ---------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Leaves.h"

#include "Library.h"
#include "Tree.h"

using namespace tazza::python;

Leaves::Leaves(std::pmr::memory_resource *memory)
    : arguments(memory), targets(memory), views(memory) {
  arguments.reserve(16);
  views.reserve(16);
}

Leaves::~Leaves() {
  std::pmr::polymorphic_allocator<> allocator(getMemory());
  for (ArrayView *view : views)
    allocator.delete_object(view);
}

const ArrayView &Leaves::addView(nb::handle array, bool isNew) {
  std::pmr::polymorphic_allocator<> allocator(getMemory());
  ArrayView &view = *views.emplace_back(allocator.new_object<ArrayView>());
  readView(array, view, isNew);
  return view;
}

const Leaves::Leaf &Leaves::addArgument(nb::handle object, bool isStatic) {
  bool isData = !isStatic && isViewable(object);
  return arguments.emplace_back(
      Leaf{nb::borrow(object),
           isData ? &addView(object, /*isNew=*/false) : nullptr});
}

void Leaves::setOut(nb::handle given) {
  if (given.is_none())
    return;
  out = nb::borrow(given);
  forEachLeaf(out, [&](nb::handle leaf) {
    if (!isViewable(leaf))
      refuse(TAZZA_ERROR_TYPE, "out= needs an array for result {}, not {}",
             targets.size(), nb::inst_name(leaf));
    targets.push_back(&addView(leaf, /*isNew=*/false));
    if (targets.back()->hasDerivative)
      raiseError(TAZZA_ERROR_VALUE,
                 "out= holds a tensor that requires grad or has a tangent. "
                 "Write to it under torch.no_grad()");
  });
}

const ArrayView &Leaves::getArray(size_t number) const {
  if (number >= arguments.size() || !arguments[number].view)
    raiseError(TAZZA_ERROR_VALUE, "the arguments changed during the call");
  return *arguments[number].view;
}

const ArrayView *Leaves::findModel(int32_t device) const {
  const ArrayView *model = nullptr;
  for (const ArrayView *view : views)
    if (view->place.device == device &&
        (!model || (view->library && !model->library)))
      model = view;
  return model;
}
