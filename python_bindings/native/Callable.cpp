//===- Callable.cpp - A compiled function on Python values ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Callable.h"

#include "Bindings.h"
#include "ResultMemory.h"
#include "Seeds.h"
#include "Tree.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

using namespace tazza;
using namespace tazza::python;
using namespace nb::literals;

namespace {
/// One call's arguments as tensors, with the memory that they point to.
class Arguments {
public:
  Arguments(size_t count, std::pmr::memory_resource *memory)
      : tensors(memory), arrays(memory), scalars(memory) {
    tensors.reserve(count);
    arrays.reserve(count);
    scalars.reserve(count);
  }

  void add(nb::handle leaf, AxisOrder order) {
    PyObject *object = leaf.ptr();
    if (isArray(leaf))
      addArray(leaf, order);
    else if (PyFloat_CheckExact(object))
      addScalar(TAZZA_FLOAT64,
                std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object)));
    else if (PyLong_CheckExact(object))
      addScalar(TAZZA_INT64, PyLong_AsUnsignedLongLongMask(object));
    else if (isNumPyScalar(leaf))
      addArray(own(PyArray_FromScalar(object, nullptr)), order);
    else
      raiseError(TAZZA_ERROR_TYPE, "an argument is not an array or a number");
  }

  void addScalar(tazza_dtype dtype, uint64_t bits) {
    tazza_tensor &tensor = tensors.emplace_back();
    tensor.data = &scalars.emplace_back(bits);
    tensor.dtype = dtype;
  }

  const tazza_tensor *getTensors() const { return tensors.data(); }
  std::span<const nb::object> getArrays() const { return arrays; }

private:
  void addArray(nb::handle array, AxisOrder order) {
    arrays.push_back(describeArray(array, order, tensors.emplace_back()));
  }

  std::pmr::vector<tazza_tensor> tensors;
  std::pmr::vector<nb::object> arrays;
  /// Reserved in full, so that its elements never move.
  std::pmr::vector<uint64_t> scalars;
};
} // namespace

Callable::Callable(const Executable &executable, size_t functionIndex,
                   std::vector<Input> inputs, std::vector<ResultType> results,
                   nb::object resultTree)
    : executable(executable), inputs(std::move(inputs)),
      results(std::move(results)), resultTree(std::move(resultTree)) {
  std::span<const tazza_function> functions = executable.getFunctions();
  if (functionIndex >= functions.size())
    raiseError(TAZZA_ERROR_INTERNAL, "there is no such compiled function");
  function = &functions[functionIndex];

  int32_t numPlaces = 0;
  forEachLeaf(this->resultTree,
              [&](nb::handle leaf) { numPlaces += leaf.is(Py_Ellipsis); });
  if (std::ssize(this->inputs) > function->num_arguments ||
      std::ssize(this->results) != function->num_results ||
      numPlaces != function->num_results)
    raiseError(TAZZA_ERROR_INTERNAL,
               "a compiled function does not have the expected signature");
}

nb::object Callable::call(std::span<const nb::object> leaves, nb::handle out,
                          CallHistory &history,
                          std::pmr::memory_resource *memory) const {
  Arguments arguments(function->num_arguments, memory);
  for (const Input &input : inputs) {
    if (input.leaf >= leaves.size())
      raiseError(TAZZA_ERROR_VALUE, "the arguments changed during the call");
    arguments.add(leaves[input.leaf], input.order);
  }
  for (auto i = std::ssize(inputs); i < function->num_arguments; ++i)
    arguments.addScalar(TAZZA_UINT64, drawSeed());

  std::pmr::vector<tazza_tensor> tensors(results.size(), memory);
  std::pmr::vector<int64_t> plan(function->plan_size, memory);
  auto prepare = [&] {
    return tazza_prepare(function, /*context=*/nullptr, arguments.getTensors(),
                         tensors.data(), plan.data());
  };
  check(function->shapes ? history.prepare.run(prepare) : prepare());

  Outputs outputs(tensors, results, out, arguments.getArrays(), memory);
  // A result's size may depend on data, which the history does not cover.
  if (std::ranges::any_of(tensors, isLarge))
    history.execute.reset();
  check(history.execute.run([&] {
    return tazza_execute(function, /*context=*/nullptr, arguments.getTensors(),
                         tensors.data(), plan.data());
  }));

  size_t next = 0;
  return mapLeaves(resultTree, [&](nb::handle leaf) {
    return leaf.is(Py_Ellipsis) ? outputs.deliver(next++) : nb::borrow(leaf);
  });
}

static void
construct(Callable *self, const Executable &executable, size_t functionIndex,
          const std::vector<std::pair<size_t, std::vector<int>>> &inputs,
          const std::vector<std::pair<nb::object, Form>> &results,
          nb::object resultTree) {
  std::vector<Callable::Input> sources;
  sources.reserve(inputs.size());
  for (const auto &[leaf, axes] : inputs)
    sources.push_back({leaf, AxisOrder(axes)});
  std::vector<ResultType> types;
  types.reserve(results.size());
  for (const auto &[dtype, form] : results) {
    if (!PyArray_DescrCheck(dtype.ptr()))
      raiseError(TAZZA_ERROR_INTERNAL, "a result's type must be a NumPy dtype");
    types.push_back({dtype, form});
  }
  new (self) Callable(executable, functionIndex, std::move(sources),
                      std::move(types), std::move(resultTree));
}

static nb::object callOnce(const Callable &self,
                           const std::vector<nb::object> &leaves,
                           nb::handle out) {
  CallHistory history;
  return self.call(leaves, out.is_none() ? nb::handle() : out, history,
                   std::pmr::new_delete_resource());
}

static std::vector<int> getAxisOrder(nb::handle array) {
  if (!isArray(array) || PyArray_NDIM(asArray(array)) > TAZZA_MAX_RANK)
    raiseError(TAZZA_ERROR_INTERNAL, "only a tensor has an axis order");
  AxisOrder order = AxisOrder::of(asArray(array));
  std::vector<int> axes(PyArray_NDIM(asArray(array)));
  for (int position = 0; position < std::ssize(axes); ++position)
    axes[position] = order[position];
  return axes;
}

void python::bindCallable(nb::module_ &scope) {
  nb::enum_<Form>(scope, "Form")
      .value("ARRAY", Form::Array)
      .value("NUMPY_SCALAR", Form::NumPyScalar)
      .value("PYTHON_SCALAR", Form::PythonScalar);
  nb::class_<Callable>(scope, "Callable")
      .def("__init__", construct, "executable"_a, "function_index"_a,
           "inputs"_a, "results"_a, "result_tree"_a.none())
      .def("__call__", callOnce, "leaves"_a, "out"_a.none());
  scope.def("axis_order", getAxisOrder);
}
