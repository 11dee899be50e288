//===- PaddedRows.cpp - Arguments with gaps between their rows ------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "export/PaddedRows.h"

#include "core/DType.h"
#include "core/TensorChecks.h"

#include <string.h>

using namespace tazza::runtime;

/// Whether the elements lie in row-major order with gaps, none within a row.
static bool isPadded(const tazza_tensor &tensor) {
  if (tensor.rank < 2 || tensor.rank > TAZZA_MAX_RANK)
    return false;
  bool hasGap = false;
  int64_t reach = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    int64_t size = tensor.sizes[axis], stride = tensor.strides[axis];
    if (size == 1)
      continue;
    bool isRow = axis == tensor.rank - 1;
    if (size < 1 || stride < reach || (isRow && stride != 1))
      return false;
    hasGap |= stride != reach;
    if (__builtin_mul_overflow(size, stride, &reach))
      return false;
  }
  return hasGap && reach <= INT64_MAX / kMaxDTypeSize;
}

/// Copies the part of `tensor` from `axis` on, and returns where it ends.
static char *copyRows(const tazza_tensor &tensor, int32_t axis,
                      const char *from, char *to) {
  int64_t elementBytes = kDTypes[tensor.dtype].size;
  if (axis == tensor.rank - 1) {
    int64_t bytes = tensor.sizes[axis] * elementBytes;
    memcpy(to, from, bytes);
    return to + bytes;
  }
  for (int64_t index = 0; index < tensor.sizes[axis]; ++index)
    to = copyRows(tensor, axis + 1,
                  from + index * tensor.strides[axis] * elementBytes, to);
  return to;
}

tazza_status tazza::runtime::packPaddedRows(const tazza_function &function,
                                            Frame &frame,
                                            const tazza_tensor *const *given,
                                            tazza_tensor *arguments) {
  // A write to a copy would be lost, so the checks refuse such a tensor.
  auto needsCopy = [&](int32_t i) {
    return isPadded(*given[i]) &&
           !tazza_argument_is(&function, i, TAZZA_WRITTEN);
  };
  bool hasPadding = false;
  for (int32_t i = 0; i < function.num_arguments; ++i) {
    if (!needsCopy(i))
      continue;
    hasPadding = true;
    int64_t stride = 1;
    for (int32_t axis = given[i]->rank - 1; axis >= 0; --axis) {
      arguments[i].strides[axis] = stride;
      stride *= given[i]->sizes[axis];
    }
  }
  if (!hasPadding)
    return TAZZA_OK;
  if (tazza_status status = checkArguments(function, arguments))
    return status;

  for (int32_t i = 0; i < function.num_arguments; ++i) {
    if (!needsCopy(i))
      continue;
    tazza_tensor &dense = arguments[i];
    dense.data = frame.allocateOnHost(dense.sizes[0] * dense.strides[0] *
                                      kDTypes[dense.dtype].size);
    if (!dense.data)
      return TAZZA_ERROR_MEMORY;
    copyRows(*given[i], 0, static_cast<const char *>(given[i]->data),
             static_cast<char *>(dense.data));
  }
  return TAZZA_OK;
}
