//===- Callable.cpp - A compiled function on Python values ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "Callable.h"

#include "Bindings.h"
#include "CallPhase.h"
#include "Inputs.h"
#include "ResultMemory.h"
#include "Seeds.h"
#include "TorchLibrary.h"
#include "TorchThreads.h"
#include "Tree.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <exception>

using namespace tazza;
using namespace tazza::python;
using namespace nb::literals;

static int64_t countDynamicResultSizes(const tazza_function &function) {
  int64_t count = 0;
  for (const tazza_type &type :
       std::span(function.types + function.num_arguments, function.num_results))
    count += std::count(type.sizes, type.sizes + type.rank, TAZZA_DYNAMIC);
  return count;
}

Callable::Callable(const Executable &executable, size_t functionIndex,
                   int32_t device, std::vector<Input> inputs,
                   std::span<const Output> results, nb::handle resultTree,
                   std::vector<Written> written)
    : executable(executable), device(device), inputs(std::move(inputs)),
      written(std::move(written)), resultTree(nb::borrow(resultTree)) {
  std::span<const tazza_function> functions = executable.getFunctions();
  if (functionIndex >= functions.size())
    raiseError(TAZZA_ERROR_INTERNAL, "there is no such compiled function");
  function = &functions[functionIndex];
  hasSizesFromData = function->plan_size > countDynamicResultSizes(*function);

  int32_t numPlaces = 0;
  forEachLeaf(resultTree, [&](nb::handle leaf) {
    if (nb::isinstance<Updated>(leaf))
      outputs.push_back({Form::Array, {}, nb::cast<Updated>(leaf).leaf});
    else if (leaf.is(Py_Ellipsis) && numPlaces++ < std::ssize(results))
      outputs.push_back(results[numPlaces - 1]);
  });
  if (std::ssize(this->inputs) > function->num_arguments ||
      std::ssize(results) != function->num_results ||
      numPlaces != function->num_results ||
      (device == Place::kHost) != !function->device_code)
    raiseError(TAZZA_ERROR_INTERNAL,
               "a compiled function does not have the expected signature");
}

static uint64_t drawSeedFor(std::span<const Leaves::Leaf> arguments) {
  for (const Leaves::Leaf &leaf : arguments)
    if (const auto *torch = leaf.view ? TorchLibrary::of(*leaf.view) : nullptr)
      return torch->drawSeed();
  return drawSeed();
}

namespace {
/// A tazza_provider for `work`, whose exception must not cross the runtime.
template <typename Work>
struct Provider {
  static tazza_status provide(void *self, tazza_tensor *) {
    auto &provider = *static_cast<Provider *>(self);
    try {
      provider.work();
      return TAZZA_OK;
    } catch (const std::exception &) {
      provider.failure = std::current_exception();
      return TAZZA_ERROR_VALUE;
    } catch (...) {
      sleepUntilExit();
    }
  }

  Work work;
  std::exception_ptr failure = nullptr;
};
} // namespace

nb::object Callable::call(Leaves &leaves, CallHistory &history) const {
  const ArrayView *model = leaves.findModel(device);
  if (const auto *torch = model ? TorchLibrary::of(*model) : nullptr)
    torch->refuseRecording();
  Place place = model ? model->place : Place{device};
  if (!model || !model->library || !model->library->hasStreams())
    refuseBesideCapture(place);
  tazza_context context = place.getContext();
  borrowTorchThreads(model, context);

  StreamJoin streams(place);
  std::span<const Leaves::Leaf> given = leaves.getArguments();
  for (const Written &argument : written) {
    const ArrayView &view = leaves.getArray(argument.leaf);
    requireWritable(view, argument.name.c_str());
    streams.add(view);
  }
  Inputs arguments(*function, place, leaves);
  for (const Input &input : inputs) {
    if (input.leaf >= given.size())
      raiseError(TAZZA_ERROR_VALUE, "the arguments changed during the call");
    if (const ArrayView *view = given[input.leaf].view)
      streams.add(*view);
    arguments.add(given[input.leaf], input.order);
  }
  for (auto i = std::ssize(inputs); i < function->num_arguments; ++i) {
    refuseSeedInCapture(place);
    arguments.addScalar(TAZZA_UINT64, drawSeedFor(given));
  }
  for (const ArrayView *target : leaves.getTargets())
    streams.add(*target);

  std::pmr::vector<tazza_tensor> tensors(function->num_results,
                                         leaves.getMemory());
  Outputs results(leaves, place, model, outputs);
  CallPhase phase;
  auto begin = [&](GilPolicy &policy, bool sparesResults) {
    if (place.isHost())
      phase.beginOnHost(policy, hasSizesFromData, sparesResults);
    else
      phase.beginOnDevice(hasSizesFromData, sparesResults);
  };
  auto makeResults = [&] {
    phase.end(TAZZA_OK);
    results.provide(tensors, arguments.getViews(), streams);
    // This runs Python code, which a signal could stop after the writes.
    for (const Written &argument : written)
      if (const ArrayView &view = leaves.getArray(argument.leaf); view.library)
        view.library->noteWrite(view.object);
    // A result's size may depend on data, which the history does not cover.
    if (std::ranges::any_of(tensors, isLarge))
      history.run.reset();
    begin(history.run,
          /*sparesResults=*/!written.empty() || results.writesInPlace());
  };
  Provider<decltype(makeResults)> provider = {makeResults};

  if (function->shapes)
    begin(history.shapes, /*sparesResults=*/false);
  tazza_status status =
      tazza_call_with_provider(function, &context, arguments.getTensors(),
                               tensors.data(), provider.provide, &provider);
  phase.end(status);
  if (provider.failure)
    std::rethrow_exception(provider.failure);
  check(status);
  arguments.writeBack();
  streams.leave();

  size_t next = 0;
  return mapLeaves(resultTree, [&](nb::handle leaf) {
    bool isPlace = leaf.is(Py_Ellipsis) || nb::isinstance<Updated>(leaf);
    return isPlace ? results.deliver(next++) : nb::borrow(leaf);
  });
}

static void
construct(Callable *self, const Executable &executable, size_t functionIndex,
          std::optional<int32_t> device,
          const std::vector<std::pair<size_t, std::vector<int>>> &inputs,
          const std::vector<std::pair<Form, std::vector<int>>> &results,
          nb::handle resultTree,
          const std::vector<std::pair<size_t, std::string>> &written) {
  std::vector<Callable::Input> sources;
  sources.reserve(inputs.size());
  for (const auto &[leaf, axes] : inputs)
    sources.push_back({leaf, AxisOrder(axes)});
  std::vector<Output> outputs;
  outputs.reserve(results.size());
  for (const auto &[form, axes] : results)
    outputs.push_back({form, AxisOrder(axes)});
  std::vector<Callable::Written> targets;
  targets.reserve(written.size());
  for (const auto &[leaf, name] : written)
    targets.push_back({leaf, name});
  new (self)
      Callable(executable, functionIndex, device.value_or(Place::kHost),
               std::move(sources), outputs, resultTree, std::move(targets));
}

static nb::object callOnce(const Callable &self,
                           const std::vector<nb::object> &arguments,
                           nb::handle out) {
  Leaves leaves(std::pmr::new_delete_resource());
  for (nb::handle argument : arguments)
    leaves.addArgument(argument);
  leaves.setOut(out);
  CallHistory history;
  return self.call(leaves, history);
}

static uint64_t drawSeedOnce(const std::vector<nb::object> &arguments) {
  Leaves leaves(std::pmr::new_delete_resource());
  for (nb::handle argument : arguments)
    leaves.addArgument(argument);
  for (const Leaves::Leaf &leaf : leaves.getArguments())
    if (leaf.view)
      refuseSeedInCapture(leaf.view->place);
  return drawSeedFor(leaves.getArguments());
}

void python::bindCallable(nb::module_ &scope) {
  scope.def("draw_seed", drawSeedOnce, "arguments"_a = nb::tuple());
  nb::enum_<Form>(scope, "Form")
      .value("ARRAY", Form::Array)
      .value("NUMPY_SCALAR", Form::NumPyScalar)
      .value("PYTHON_SCALAR", Form::PythonScalar);
  nb::class_<Callable::Updated>(scope, "Updated")
      .def(nb::init<size_t>())
      .def_ro("leaf", &Callable::Updated::leaf);
  nb::class_<Callable>(scope, "Callable")
      .def("__init__", construct, "executable"_a, "function_index"_a,
           "device"_a.none(), "inputs"_a, "results"_a, "result_tree"_a.none(),
           "written"_a = nb::tuple())
      .def("__call__", callOnce, "leaves"_a, "out"_a.none());
}
