//===- PaddedRows.cpp - Tensors with gaps between their rows --------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "export/PaddedRows.h"

#include "core/DType.h"
#include "core/TensorChecks.h"

#include <string.h>

using namespace tazza::runtime;

namespace {
/// `Other` includes all that are empty or malformed.
enum class Layout { Dense, Padded, Other };

/// Visits the stretches of a dense or padded tensor that have no gap, from the
/// lowest address up.
class Stretches {
public:
  explicit Stretches(const tazza_tensor &tensor)
      : tensor(tensor), numOuterAxes(tensor.rank) {
    int64_t length = 1;
    for (; numOuterAxes > 0; --numOuterAxes) {
      int64_t size = tensor.sizes[numOuterAxes - 1];
      if (size != 1 && tensor.strides[numOuterAxes - 1] != length)
        break;
      length *= size;
    }
    bytes = length * kDTypes[tensor.dtype].size;
  }

  char *begin() const {
    return static_cast<char *>(tensor.data) +
           offset * kDTypes[tensor.dtype].size;
  }
  uint64_t size() const { return bytes; }
  bool endsBefore(const Stretches &other) const {
    return reinterpret_cast<uintptr_t>(begin()) + bytes <=
           reinterpret_cast<uintptr_t>(other.begin());
  }

  /// False after the last.
  bool advance() {
    for (int32_t axis = numOuterAxes - 1; axis >= 0; --axis) {
      if (index[axis] + 1 < tensor.sizes[axis]) {
        ++index[axis];
        offset += tensor.strides[axis];
        return true;
      }
      offset -= index[axis] * tensor.strides[axis];
      index[axis] = 0;
    }
    return false;
  }

private:
  const tazza_tensor &tensor;
  int32_t numOuterAxes;
  uint64_t bytes;
  int64_t offset = 0;
  int64_t index[TAZZA_MAX_RANK] = {};
};
} // namespace

/// Padded elements lie in row-major order with gaps, none within a row.
static Layout findLayout(const tazza_tensor &tensor) {
  if (tensor.rank < 0 || tensor.rank > TAZZA_MAX_RANK || !isDType(tensor.dtype))
    return Layout::Other;
  bool hasGap = false;
  int64_t reach = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    int64_t size = tensor.sizes[axis], stride = tensor.strides[axis];
    if (size == 1)
      continue;
    bool isRow = axis == tensor.rank - 1;
    if (size < 1 || stride < reach || (isRow && stride != 1))
      return Layout::Other;
    hasGap |= stride != reach;
    if (__builtin_mul_overflow(size, stride, &reach))
      return Layout::Other;
  }
  if (reach > INT64_MAX / kMaxDTypeSize)
    return Layout::Other;
  return hasGap ? Layout::Padded : Layout::Dense;
}

static bool isPadded(const tazza_tensor &tensor) {
  return tensor.rank >= 2 && findLayout(tensor) == Layout::Padded;
}

static void setDenseStrides(tazza_tensor &tensor) {
  int64_t stride = 1;
  for (int32_t axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.strides[axis] = stride;
    stride *= tensor.sizes[axis];
  }
}

static char *allocateFor(const tazza_tensor &dense, Frame &frame) {
  return static_cast<char *>(frame.allocateOnHost(
      dense.sizes[0] * dense.strides[0] * kDTypes[dense.dtype].size));
}

tazza_status PaddedRows::packArguments() {
  bool hasPadding = false;
  for (int32_t i = 0; i < function.num_arguments; ++i) {
    if (!isPadded(*given[i]))
      continue;
    hasPadding = true;
    setDenseStrides(tensors[i]);
  }
  if (!hasPadding)
    return TAZZA_OK;
  if (tazza_status status = checkArguments(function, tensors))
    return status;

  for (int32_t i = 0; i < function.num_arguments; ++i) {
    if (!isPadded(*given[i]))
      continue;
    char *next = allocateFor(tensors[i], frame);
    if (!next)
      return TAZZA_ERROR_MEMORY;
    tensors[i].data = next;
    Stretches stretch(*given[i]);
    do {
      memcpy(next, stretch.begin(), stretch.size());
      next += stretch.size();
    } while (stretch.advance());
  }
  return TAZZA_OK;
}

static int32_t countTensors(const tazza_function &function) {
  return function.num_arguments + function.num_results;
}

tazza_status PaddedRows::replaceResults() {
  for (int32_t i = function.num_arguments; i < countTensors(function); ++i) {
    if (!isPadded(*given[i]))
      continue;
    setDenseStrides(tensors[i]);
    char *memory = allocateFor(tensors[i], frame);
    if (!memory)
      return TAZZA_ERROR_MEMORY;
    // The call refuses any other.
    if (hasAlignedData(*given[i]))
      tensors[i].data = memory;
  }
  return TAZZA_OK;
}

static bool isPaddedOutput(const PaddedRows &rows, int32_t position) {
  return rows.tensors[position].data != rows.given[position]->data &&
         (position >= rows.function.num_arguments ||
          tazza_argument_is(&rows.function, position, TAZZA_WRITTEN));
}

static bool haveCommonBytes(Stretches lhs, Stretches rhs) {
  while (lhs.endsBefore(rhs) || rhs.endsBefore(lhs))
    if (!(lhs.endsBefore(rhs) ? lhs : rhs).advance())
      return false;
  return true;
}

tazza_status PaddedRows::checkOverlaps() const {
  for (int32_t i = 0; i < countTensors(function); ++i) {
    if (!isPaddedOutput(*this, i))
      continue;
    for (int32_t j = 0; j < countTensors(function); ++j)
      if (j != i && given[j]->data && findLayout(*given[j]) != Layout::Other &&
          haveCommonBytes(Stretches(*given[i]), Stretches(*given[j])))
        return failOverlap(function, i, j);
  }
  return TAZZA_OK;
}

void PaddedRows::unpack() const {
  for (int32_t i = 0; i < countTensors(function); ++i) {
    if (!isPaddedOutput(*this, i))
      continue;
    const char *next = static_cast<const char *>(tensors[i].data);
    Stretches stretch(*given[i]);
    do {
      memcpy(stretch.begin(), next, stretch.size());
      next += stretch.size();
    } while (stretch.advance());
  }
}
