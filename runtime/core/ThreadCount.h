//===- ThreadCount.h - How many threads a call may use ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_THREADCOUNT_H
#define TAZZA_RUNTIME_CORE_THREADCOUNT_H

#include <stdint.h>

namespace tazza::runtime {

/// tazza_get_num_threads() never returns more than this.
inline constexpr int32_t kMaxThreads = 1024;

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_THREADCOUNT_H
