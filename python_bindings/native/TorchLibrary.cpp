//===- TorchLibrary.cpp - PyTorch's tensors -------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "TorchLibrary.h"

#include "Errors.h"

#include <algorithm>

using namespace tazza::python;

TorchLibrary::TorchLibrary(nb::handle type, const nb::object &delegate)
    : Library(type, delegate), torch(delegate.attr("module")),
      forwardMode(delegate.attr("forward_mode")),
      isGradEnabled(torch.attr("is_grad_enabled")),
      isInferenceMode(torch.attr("is_inference_mode_enabled")),
      isNegated(type.attr("is_neg")),
      isJitTracing(torch.attr("_C").attr("_is_tracing")),
      isOverridden(torch.attr("overrides").attr("has_torch_function_unary")),
      allocateOnCpu(delegate.attr("allocate_on_cpu")),
      allocateOnCuda(delegate.attr("allocate_on_cuda")),
      getCurrentDevice(delegate.attr("get_current_device")) {}

bool TorchLibrary::hasDerivative(nb::handle array) const {
  static nb::handle requiresGrad = intern("requires_grad");
  static nb::handle level = intern("_current_level");
  if (nb::getattr(array, requiresGrad).is(Py_True) &&
      isGradEnabled().is(Py_True) && isInferenceMode().is(Py_False))
    return true;
  // Asking for a tangent is slow, and outside a dual level there is none.
  return !nb::getattr(forwardMode, level, nb::none()).is(nb::int_(-1)) &&
         !forwardMode.attr("unpack_dual")(array).attr("tangent").is_none();
}

void TorchLibrary::read(nb::handle array, ArrayView &view) const {
  try {
    bool isPlain = isNegated(array).is(Py_False);
    readMemory(isPlain ? nb::borrow(array) : array.attr("resolve_neg")(), view);
    view.isWritable &= isPlain;
  } catch (const nb::python_error &) {
    getDelegate().attr("refuse_wrapper")(array);
    throw;
  }
  view.hasDerivative = hasDerivative(array);
}

void TorchLibrary::refuseRecording() const {
  // `make_fx` enters a function mode, which overrides even None, and is quicker
  // to ask about.
  if (isJitTracing().is(Py_True) || isOverridden(nb::none()).is(Py_True))
    getDelegate().attr("refuse_recording")();
}

uint64_t TorchLibrary::drawSeed() const {
  return nb::cast<uint64_t>(getDelegate().attr("draw_seed")());
}

nb::object TorchLibrary::LastTuple::get(std::span<const int64_t> wanted) {
  if (!std::ranges::equal(wanted, values)) {
    // This may collect garbage, and so let another thread in.
    nb::object made = makeTuple(wanted);
    values.assign(wanted.begin(), wanted.end());
    tuple = std::move(made);
  }
  return tuple;
}

nb::object TorchLibrary::allocate(const ArrayView &model,
                                  const tazza_tensor &tensor) const {
  Place place = model.place;
  nb::handle quick = place.isHost() ? allocateOnCpu : allocateOnCuda;
  if (quick.is_none() || countBytes(tensor.dtype, getSizes(tensor)) == 0 ||
      (!place.isHost() && nb::cast<int>(getCurrentDevice()) != place.device))
    return Library::allocate(model, tensor);
  nb::object &dtype = dtypes[tensor.dtype];
  if (!dtype)
    dtype = torch.attr(tazza_dtype_name(tensor.dtype));
  return quick(sizes.get(getSizes(tensor)), strides.get(getStrides(tensor)),
               dtype);
}
