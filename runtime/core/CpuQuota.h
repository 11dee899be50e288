//===- CpuQuota.h - The CPU time that cgroups allow -------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_CPUQUOTA_H
#define TAZZA_RUNTIME_CORE_CPUQUOTA_H

#include <stdint.h>

namespace tazza::runtime {

inline constexpr int64_t kNoCpuQuota = INT64_MAX;

/// Returns how many whole CPUs, and at least one, the process can keep busy
/// under the tightest quota of its cgroups (v1 or v2) and their ancestors.
/// `procDirectory` holds the process's `cgroup` and `mountinfo` files.
int64_t readCpuQuota(const char *procDirectory = "/proc/self");

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_CPUQUOTA_H
