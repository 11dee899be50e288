//===- AllowedCpus.h - The CPUs that a call may run on ----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_RUNTIME_CORE_ALLOWEDCPUS_H
#define TAZZA_RUNTIME_CORE_ALLOWEDCPUS_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>

namespace tazza::runtime {

/// It must cover every CPU that the kernel could have, and one set holds only
/// 1024.
using CpuMask = cpu_set_t[8];

/// Moves the calling thread off the CPUs that are `taken`, if it may run on any
/// other. Its affinity stays as it was.
void moveOff(const CpuMask &taken);

/// The calling thread's affinity. Where OpenMP has bound that thread to one of
/// its places, this is all of the places instead.
class AllowedCpus {
public:
  AllowedCpus();

  int64_t count() const;

  /// Frees a thread that the caller has started from the binding it inherited.
  void grantTo(pthread_t thread) const;

private:
  /// `library` is a handle for dlsym.
  void widenToPlacesOf(void *library);

  CpuMask mask = {};
  bool isWidened = false;
};

} // namespace tazza::runtime

#endif // TAZZA_RUNTIME_CORE_ALLOWEDCPUS_H
