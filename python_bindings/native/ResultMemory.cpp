//===- ResultMemory.cpp - Arrays for results ------------------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Large results take their memory from the runtime's pool. The pool acts as a
// NumPy memory handler, not as a base object, so that they are arrays like any
// other: they own their data, and can be resized.

#include "ResultMemory.h"

#include "Errors.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

using namespace tazza;
using namespace tazza::python;

static constexpr int64_t kLargeBytes = 64 << 10;

/// The size of each live block, which NumPy does not pass to `reallocate`. The
/// GIL guards the table, and it is never destroyed, since arrays may outlive
/// static destructors.
static std::unordered_map<void *, size_t> &getBlockSizes() {
  static auto *sizes = new std::unordered_map<void *, size_t>;
  return *sizes;
}

static void *allocate(void *, size_t bytes) noexcept {
  void *memory = tazza_allocate(bytes);
  if (!memory)
    return nullptr;
  try {
    getBlockSizes()[memory] = bytes;
  } catch (const std::bad_alloc &) {
    tazza_release(memory);
    return nullptr;
  }
  return memory;
}

static void *allocateZeroed(void *context, size_t count, size_t size) noexcept {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    return nullptr;
  void *memory = allocate(context, bytes);
  return memory ? std::memset(memory, 0, bytes) : nullptr;
}

static void release(void *, void *memory, size_t) noexcept {
  getBlockSizes().erase(memory);
  tazza_release(memory);
}

static void *reallocate(void *context, void *memory, size_t bytes) noexcept {
  void *moved = allocate(context, bytes);
  if (moved && memory) {
    size_t oldBytes = getBlockSizes()[memory];
    std::memcpy(moved, memory, std::min(bytes, oldBytes));
    release(context, memory, oldBytes);
  }
  return moved;
}

static PyObject *getPoolHandler() {
  static PyDataMem_Handler handler = {
      "tazza", 1, {nullptr, allocate, allocateZeroed, reallocate, release}};
  static nb::handle capsule =
      own(PyCapsule_New(&handler, "mem_handler", nullptr)).release();
  return capsule.ptr();
}

namespace {
/// Makes NumPy allocate from the pool while it lives.
class PoolScope {
public:
  PoolScope() : previous(own(PyDataMem_SetHandler(getPoolHandler()))) {}
  PoolScope(const PoolScope &) = delete;
  ~PoolScope() { Py_XDECREF(PyDataMem_SetHandler(previous.ptr())); }

private:
  nb::object previous;
};
} // namespace

static nb::object createArray(const tazza_tensor &tensor) {
  auto *descriptor = reinterpret_cast<PyArray_Descr *>(
      getNumPyDType(tensor.dtype).inc_ref().ptr());
  ArrayView view;
  view.setType(tensor);
  return own(PyArray_NewFromDescr(&PyArray_Type, descriptor, view.rank,
                                  view.sizes, view.strides, /*data=*/nullptr,
                                  /*flags=*/0, /*obj=*/nullptr));
}

bool python::isLarge(const tazza_tensor &tensor) {
  return countBytes(tensor.dtype, getSizes(tensor)) >= kLargeBytes;
}

nb::object python::allocateOnHost(const tazza_tensor &tensor) {
  try {
    if (!isLarge(tensor))
      return createArray(tensor);
    PoolScope scope;
    return createArray(tensor);
  } catch (const nb::python_error &error) {
    reportNoMemory(error, tensor);
  }
}

void python::reportNoMemory(const nb::python_error &cause,
                            const tazza_tensor &tensor) {
  int64_t bytes = countBytes(tensor.dtype, getSizes(tensor));
  raiseFrom(cause, TAZZA_ERROR_MEMORY,
            "cannot allocate a result of " + std::to_string(bytes) + " bytes");
}
