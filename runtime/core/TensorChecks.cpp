//===- TensorChecks.cpp - Checking tensors against a signature ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/TensorChecks.h"

#include "core/DType.h"
#include "core/Error.h"

#include <inttypes.h>

using namespace tazza::runtime;

namespace {
/// One argument or result of a function: the subject of a message.
struct Slot {
  const tazza_function &function;
  /// An index into the function's types.
  int32_t position;

  bool isResult() const { return position >= function.num_arguments; }
  const char *getKind() const { return isResult() ? "result" : "argument"; }
  int32_t getNumber() const {
    return isResult() ? position - function.num_arguments : position;
  }
  const tazza_type &getType() const { return function.types[position]; }
};
} // namespace

static Slot getResultSlot(const tazza_function &function, int32_t number) {
  return {function, function.num_arguments + number};
}

//===----------------------------------------------------------------------===//
// Messages
//
// These stay out of line, which keeps their buffers off the stack of a call
// that succeeds.
//===----------------------------------------------------------------------===//

static Message &appendSubject(Message &message, Slot slot) {
  return message.append("function '%s': %s %d ", slot.function.name,
                        slot.getKind(), slot.getNumber());
}

static Message &appendValues(Message &message, const int64_t *values,
                             int32_t count, bool markDynamic = false) {
  message.append("[");
  for (int32_t i = 0; i < count; ++i) {
    const char *separator = i == 0 ? "" : ", ";
    if (markDynamic && values[i] == TAZZA_DYNAMIC)
      message.append("%s?", separator);
    else
      message.append("%s%" PRId64, separator, values[i]);
  }
  return message.append("]");
}

static Message &appendShape(Message &message, Slot slot,
                            const tazza_tensor &tensor) {
  appendSubject(message, slot).append("has shape ");
  return appendValues(message, tensor.sizes, tensor.rank);
}

[[gnu::cold, gnu::noinline]] static tazza_status failDType(Slot slot,
                                                           tazza_dtype dtype) {
  Message message;
  appendSubject(message, slot);
  if (isDType(dtype))
    message.append("has dtype %s", kDTypes[dtype].name);
  else
    message.append("has the unknown dtype %d", dtype);
  return message.append(", expected %s", kDTypes[slot.getType().dtype].name)
      .record(TAZZA_ERROR_TYPE);
}

[[gnu::cold, gnu::noinline]] static tazza_status
failShape(Slot slot, const tazza_tensor &tensor, const tazza_type &type) {
  Message message;
  if (tensor.rank == type.rank) {
    appendShape(message, slot, tensor).append(", expected ");
  } else {
    appendSubject(message, slot).append("has rank %d", tensor.rank);
    if (tensor.rank >= 0 && tensor.rank <= TAZZA_MAX_RANK)
      appendValues(message.append(" and shape "), tensor.sizes, tensor.rank);
    message.append(", expected rank %d and shape ", type.rank);
  }
  return appendValues(message, type.sizes, type.rank, /*markDynamic=*/true)
      .record(TAZZA_ERROR_VALUE);
}

[[gnu::cold, gnu::noinline]] static tazza_status
failNegativeSize(Slot slot, const tazza_tensor &tensor) {
  Message message;
  return appendShape(message, slot, tensor)
      .append(", but a size cannot be negative")
      .record(TAZZA_ERROR_VALUE);
}

[[gnu::cold, gnu::noinline]] static tazza_status
failTooLarge(Slot slot, const tazza_tensor &tensor) {
  Message message;
  // No such argument can exist, whereas such a result can be asked for.
  return appendShape(message, slot, tensor)
      .append(" of %s, whose size in bytes overflows int64",
              kDTypes[tensor.dtype].name)
      .record(slot.isResult() ? TAZZA_ERROR_MEMORY : TAZZA_ERROR_VALUE);
}

[[gnu::cold, gnu::noinline]] static tazza_status
failStrides(Slot slot, const tazza_tensor &tensor, const int64_t *expected) {
  Message message;
  appendShape(message, slot, tensor).append(" and strides ");
  appendValues(message, tensor.strides, tensor.rank);
  message.append(", expected the dense, row-major strides ");
  return appendValues(message, expected, tensor.rank).record(TAZZA_ERROR_VALUE);
}

[[gnu::cold, gnu::noinline]] static tazza_status
failData(Slot slot, const tazza_tensor &tensor) {
  Message message;
  if (tensor.data)
    appendSubject(message, slot)
        .append("has data at %p, but %s must be aligned to %d bytes",
                tensor.data, kDTypes[tensor.dtype].name,
                kDTypes[tensor.dtype].size);
  else
    appendShape(message, slot, tensor).append(", but its data is null");
  return message.record(TAZZA_ERROR_VALUE);
}

[[gnu::cold, gnu::noinline]] tazza_status
tazza::runtime::failOverlap(const tazza_function &function, int32_t position,
                            int32_t other) {
  Slot slot = {function, other};
  Message message;
  return appendSubject(message, {function, position})
      .append("overlaps %s %d in memory", slot.getKind(), slot.getNumber())
      .record(TAZZA_ERROR_VALUE);
}

//===----------------------------------------------------------------------===//
// One tensor
//===----------------------------------------------------------------------===//

/// Requires sizes that computeStrides has accepted.
static uint64_t countBytes(const tazza_tensor &tensor) {
  uint64_t bytes = kDTypes[tensor.dtype].size;
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    bytes *= tensor.sizes[axis];
  return bytes;
}

bool tazza::runtime::isEmpty(const tazza_tensor &tensor) {
  return countBytes(tensor) == 0;
}

static bool isCompatible(int64_t size, int64_t declaredSize) {
  return declaredSize == TAZZA_DYNAMIC || declaredSize == size;
}

/// Checks the tensor's sizes and computes its row-major strides. As in NumPy, a
/// size of 0 counts as 1, so no product of sizes overflows in compiled code.
static tazza_status computeStrides(Slot slot, const tazza_tensor &tensor,
                                   int64_t *strides) {
  bool overflows = false;
  int64_t stride = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    int64_t size = tensor.sizes[axis];
    if (size < 0)
      return failNegativeSize(slot, tensor);
    strides[axis] = stride;
    overflows |= __builtin_mul_overflow(stride, size == 0 ? 1 : size, &stride);
  }
  int64_t bytes;
  if (overflows ||
      __builtin_mul_overflow(stride, kDTypes[tensor.dtype].size, &bytes))
    return failTooLarge(slot, tensor);
  return TAZZA_OK;
}

bool tazza::runtime::hasAlignedData(const tazza_tensor &tensor) {
  auto address = reinterpret_cast<uintptr_t>(tensor.data);
  return address != 0 && (address & (kDTypes[tensor.dtype].size - 1)) == 0;
}

/// Accepts, in one pass, the tensors of nearly every call. It leaves the rest,
/// such as empty ones, to checkTensor.
static bool isPlainlyValid(const tazza_tensor &tensor, const tazza_type &type) {
  if (tensor.dtype != type.dtype || tensor.rank != type.rank)
    return false;
  int64_t stride = 1;
  for (int64_t axis = type.rank - 1; axis >= 0; --axis) {
    int64_t size = tensor.sizes[axis];
    if (size <= 0 || !isCompatible(size, type.sizes[axis]) ||
        (tensor.strides[axis] != stride && size != 1) ||
        __builtin_mul_overflow(stride, size, &stride))
      return false;
  }
  return stride <= INT64_MAX / kMaxDTypeSize && hasAlignedData(tensor);
}

[[gnu::noinline]] static tazza_status
checkTensor(Slot slot, const tazza_tensor &tensor, const tazza_type &type) {
  if (tensor.dtype != type.dtype)
    return failDType(slot, tensor.dtype);
  if (tensor.rank != type.rank)
    return failShape(slot, tensor, type);
  for (int32_t axis = 0; axis < type.rank; ++axis)
    if (!isCompatible(tensor.sizes[axis], type.sizes[axis]))
      return failShape(slot, tensor, type);

  int64_t strides[TAZZA_MAX_RANK];
  if (tazza_status status = computeStrides(slot, tensor, strides))
    return status;
  if (isEmpty(tensor))
    return TAZZA_OK;
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    if (tensor.strides[axis] != strides[axis] && tensor.sizes[axis] != 1)
      return failStrides(slot, tensor, strides);
  return hasAlignedData(tensor) ? TAZZA_OK : failData(slot, tensor);
}

/// Describes one result, and advances `plan` past its dynamic sizes.
static tazza_status describeResult(Slot slot, const int64_t *&plan,
                                   tazza_tensor &result) {
  const tazza_type &type = slot.getType();
  result.dtype = type.dtype;
  result.rank = type.rank;
  for (int32_t axis = 0; axis < type.rank; ++axis)
    result.sizes[axis] =
        type.sizes[axis] == TAZZA_DYNAMIC ? *plan++ : type.sizes[axis];
  return computeStrides(slot, result, result.strides);
}

static bool overlap(const tazza_tensor &lhs, const tazza_tensor &rhs) {
  auto lhsBegin = reinterpret_cast<uintptr_t>(lhs.data);
  auto rhsBegin = reinterpret_cast<uintptr_t>(rhs.data);
  if (lhsBegin <= rhsBegin)
    return rhsBegin - lhsBegin < countBytes(lhs) && !isEmpty(rhs);
  return lhsBegin - rhsBegin < countBytes(rhs) && !isEmpty(lhs);
}

//===----------------------------------------------------------------------===//
// A whole call
//===----------------------------------------------------------------------===//

tazza_status tazza::runtime::checkArguments(const tazza_function &function,
                                            const tazza_tensor *arguments) {
  for (int32_t i = 0; i < function.num_arguments; ++i)
    if (!isPlainlyValid(arguments[i], function.types[i]))
      if (tazza_status status =
              checkTensor({function, i}, arguments[i], function.types[i]))
        return status;
  return TAZZA_OK;
}

tazza_status tazza::runtime::describeResults(const tazza_function &function,
                                             const int64_t *plan,
                                             tazza_tensor *results) {
  for (int32_t i = 0; i < function.num_results; ++i)
    if (tazza_status status =
            describeResult(getResultSlot(function, i), plan, results[i]))
      return status;
  return TAZZA_OK;
}

tazza_status tazza::runtime::checkResultData(const tazza_function &function,
                                             const tazza_tensor *results) {
  for (int32_t i = 0; i < function.num_results; ++i)
    if (!hasAlignedData(results[i]) && !isEmpty(results[i]))
      return failData(getResultSlot(function, i), results[i]);
  return TAZZA_OK;
}

tazza_status
tazza::runtime::checkWrittenArguments(const tazza_function &function,
                                      const tazza_tensor *arguments) {
  for (int32_t i = 0; i < function.num_arguments; ++i) {
    if (!tazza_argument_is(&function, i, TAZZA_WRITTEN))
      continue;
    for (int32_t j = 0; j < function.num_arguments; ++j)
      if (j != i && !staysOnHost(function, j) &&
          overlap(arguments[i], arguments[j]))
        return failOverlap(function, i, j);
  }
  return TAZZA_OK;
}

tazza_status tazza::runtime::checkResults(const tazza_function &function,
                                          const int64_t *plan,
                                          const tazza_tensor *arguments,
                                          const tazza_tensor *results) {
  for (int32_t i = 0; i < function.num_results; ++i) {
    Slot slot = getResultSlot(function, i);
    tazza_tensor expected;
    if (tazza_status status = describeResult(slot, plan, expected))
      return status;
    if (tazza_status status = checkTensor(
            slot, results[i], {expected.dtype, expected.rank, expected.sizes}))
      return status;

    for (int32_t j = 0; j < function.num_arguments; ++j)
      if (!staysOnHost(function, j) && overlap(results[i], arguments[j]))
        return failOverlap(function, slot.position, j);
    for (int32_t j = 0; j < i; ++j)
      if (overlap(results[i], results[j]))
        return failOverlap(function, slot.position, function.num_arguments + j);
  }
  return TAZZA_OK;
}
