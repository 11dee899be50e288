//===- TensorChecks.h - Checking tensors against a signature ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_TENSORCHECKS_H
#define TAZZA_RUNTIME_CORE_TENSORCHECKS_H

#include "tazza/abi.h"

namespace tazza::runtime {

/// Requires a tensor that has been checked.
bool isEmpty(const tazza_tensor &tensor);

/// Requires a tensor of a known dtype.
bool hasAlignedData(const tazza_tensor &tensor);

/// Says that two tensors overlap, given their positions in the function's
/// types.
tazza_status failOverlap(const tazza_function &function, int32_t position,
                         int32_t other);

/// Whether this is an argument of a CUDA function that is not on its device.
inline bool staysOnHost(const tazza_function &function, int32_t argument) {
  return tazza_argument_is(&function, argument, TAZZA_ON_HOST);
}

/// Checks that the arguments have the declared types, and are dense, row-major
/// and aligned.
tazza_status checkArguments(const tazza_function &function,
                            const tazza_tensor *arguments);

/// Sets everything but the data of each result, taking dynamic sizes from
/// `plan`. Fails if a size is negative or a result too large to address.
tazza_status describeResults(const tazza_function &function,
                             const int64_t *plan, tazza_tensor *results);

/// Checks the data pointers of results that describeResults filled in.
tazza_status checkResultData(const tazza_function &function,
                             const tazza_tensor *results);

/// Checks that no argument which is written overlaps another.
tazza_status checkWrittenArguments(const tazza_function &function,
                                   const tazza_tensor *arguments);

/// Checks results that the caller shaped: they must be as describeResults
/// would make them, and overlap neither each other nor the checked arguments.
tazza_status checkResults(const tazza_function &function, const int64_t *plan,
                          const tazza_tensor *arguments,
                          const tazza_tensor *results);

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_TENSORCHECKS_H
