//===- Call.h - Calling a compiled function ---------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_CALL_H
#define TAZZA_RUNTIME_CORE_CALL_H

#include "tazza/abi.h"

namespace tazza::runtime {

/// Adds to `bytes` the scratch memory that tazza_call would ask for, by making
/// the call as far as its last request. Describes the results as tazza_prepare
/// does, and writes no tensor's data.
tazza_status measureScratch(const tazza_function &function,
                            const tazza_context *context,
                            const tazza_tensor *arguments,
                            tazza_tensor *results, uint64_t &bytes);

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_CALL_H
