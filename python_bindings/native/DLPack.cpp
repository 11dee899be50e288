//===- DLPack.cpp - The DLPack protocol -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// nanobind's own ndarray passes no stream to `__dlpack__`, and allocates for
// each array that it reads.

#include "DLPack.h"

#include "Errors.h"

#include <algorithm>
#include <memory>

using namespace tazza;
using namespace tazza::python;
using namespace tazza::python::dlpack;

namespace {
/// DLManagedTensor.
struct LegacyTensor {
  static constexpr const char *kName = "dltensor";

  Tensor tensor;
  void *context;
  void (*deleter)(LegacyTensor *);
};

/// DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr const char *kName = "dltensor_versioned";
  static constexpr uint64_t kReadOnly = 1, kCopied = 2;

  uint32_t majorVersion = 1;
  uint32_t minorVersion = 0;
  void *context;
  void (*deleter)(VersionedTensor *);
  uint64_t flags = 0;
  Tensor tensor;
};

/// A view that a consumer holds.
template <typename Managed>
struct Loan {
  Managed managed;
  ArrayView view;
  std::function<void()> onReturn;
};
} // namespace

static constexpr nb::dlpack::dtype makeDType(nb::dlpack::dtype_code code,
                                             uint8_t bits) {
  return {static_cast<uint8_t>(code), bits, /*lanes=*/1};
}

/// In the order of tazza_dtype.
static constexpr nb::dlpack::dtype kDTypes[] = {
    nb::dtype<bool>(),
    nb::dtype<int8_t>(),
    nb::dtype<int16_t>(),
    nb::dtype<int32_t>(),
    nb::dtype<int64_t>(),
    nb::dtype<uint8_t>(),
    nb::dtype<uint16_t>(),
    nb::dtype<uint32_t>(),
    nb::dtype<uint64_t>(),
    makeDType(nb::dlpack::dtype_code::Float, 16),
    makeDType(nb::dlpack::dtype_code::Bfloat, 16),
    nb::dtype<float>(),
    nb::dtype<double>()};

const ExchangeApi *ExchangeApi::find(nb::handle type) {
  nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char *kName = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(capsule.ptr(), kName))
    return nullptr;
  const auto *api =
      static_cast<ExchangeApi *>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (api && api->majorVersion != 1)
    api = api->previous;
  return api && api->exportBorrowed && api->getCurrentStream ? api : nullptr;
}

static int32_t readDevice(nb::dlpack::device device) {
  switch (device.device_type) {
  case nb::device::cpu::value:
  case nb::device::cuda_host::value:
    return Place::kHost;
  case nb::device::cuda::value:
  case nb::device::cuda_managed::value:
    return device.device_id;
  default:
    refuse(TAZZA_ERROR_UNSUPPORTED,
           "an array is on a device of DLPack type {}, but only CPUs and CUDA "
           "devices are supported",
           device.device_type);
  }
}

void dlpack::readTensor(const Tensor &tensor, ArrayView &view) {
  const nb::dlpack::dtype *dtype = std::ranges::find(kDTypes, tensor.dtype);
  if (dtype == std::end(kDTypes))
    refuse(TAZZA_ERROR_TYPE,
           "the dtype {} is not supported; use bool, an integer or a float of "
           "up to 64 bits",
           nb::getattr(view.object, "dtype", nb::str("of an array")));
  view.dtype = dtype - kDTypes;
  view.place.device = readDevice(tensor.device);
  view.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  view.setRank(tensor.ndim);
  std::copy_n(tensor.shape, view.rank, view.sizes);
  if (!view.data && countBytes(view.dtype, view.getSizes()) != 0)
    raiseError(TAZZA_ERROR_VALUE, "an array has a shape, but no memory");
  if (!tensor.strides)
    return view.setRowMajorStrides();
  // CuPy divides negative strides as unsigned numbers, which wrapping undoes.
  for (int axis = 0; axis < view.rank; ++axis)
    view.strides[axis] = uint64_t(tensor.strides[axis]) * (dtype->bits / 8);
}

/// Null if `capsule` is of another kind, or a consumer has taken its tensor.
template <typename Managed>
static Managed *getManaged(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::kName))
    return nullptr;
  return static_cast<Managed *>(PyCapsule_GetPointer(capsule, Managed::kName));
}

void dlpack::readCapsule(nb::object capsule, ArrayView &view) {
  // The capsule is left unconsumed, so that it calls the deleter itself.
  auto *versioned = getManaged<VersionedTensor>(capsule.ptr());
  if (versioned && versioned->majorVersion == 1) {
    readTensor(versioned->tensor, view);
    if (versioned->flags &
        (VersionedTensor::kReadOnly | VersionedTensor::kCopied))
      view.isWritable = false;
  } else if (auto *legacy = getManaged<LegacyTensor>(capsule.ptr())) {
    readTensor(legacy->tensor, view);
  } else {
    refuse(TAZZA_ERROR_TYPE,
           "{}.__dlpack__ returned no tensor of DLPack 0 or 1",
           nb::inst_name(view.object));
  }
  view.owner = std::move(capsule);
}

/// A consumer may call this on any thread, and after Python has shut down.
template <typename Managed>
static void endLoan(Managed *managed) {
  if (!nb::is_alive() || !Py_IsInitialized())
    return;
  auto *loan = static_cast<Loan<Managed> *>(managed->context);
  if (loan->onReturn)
    loan->onReturn();
  nb::gil_scoped_acquire acquire;
  delete loan;
}

template <typename Managed>
static nb::object lend(const ArrayView &view, std::function<void()> onReturn) {
  auto loan = std::make_unique<Loan<Managed>>();
  loan->view = view;
  loan->onReturn = std::move(onReturn);
  for (int64_t &stride : std::span(loan->view.strides, view.rank))
    stride /= tazza_dtype_size(view.dtype);
  loan->managed.tensor = {
      .data = view.data,
      .device = {nb::device::cuda::value, view.place.device},
      .ndim = view.rank,
      .dtype = kDTypes[view.dtype],
      .shape = loan->view.sizes,
      .strides = loan->view.strides};
  loan->managed.deleter = endLoan<Managed>;
  auto destroy = [](PyObject *capsule) {
    if (auto *managed = getManaged<Managed>(capsule))
      managed->deleter(managed);
  };
  nb::object capsule =
      own(PyCapsule_New(&loan->managed, Managed::kName, destroy));
  Managed &managed = loan->managed;
  managed.context = loan.release();
  return capsule;
}

nb::object dlpack::makeCapsule(const ArrayView &view, bool isVersioned,
                               std::function<void()> onReturn) {
  return isVersioned ? lend<VersionedTensor>(view, std::move(onReturn))
                     : lend<LegacyTensor>(view, std::move(onReturn));
}
