//===- AllowedCpus.cpp - The CPUs that a call may run on ------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "core/AllowedCpus.h"

#include <algorithm>
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef TAZZA_WITHOUT_CUDA
// An exported library for CPUs links without libdl, which OpenMP brings along.
// It does without dlopen too, since a static link warns of any mention.
#pragma weak dlsym
#endif

using namespace tazza::runtime;

/// A question would start a dormant OpenMP runtime, so none is asked in vain.
static bool mayOpenMPBindThreads() {
#ifdef TAZZA_WITHOUT_CUDA
  if (!&dlsym)
    return false;
#endif
  return std::ranges::any_of(
      std::initializer_list<const char *>{"OMP_PROC_BIND", "OMP_PLACES",
                                          "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
      getenv);
}

#ifndef TAZZA_WITHOUT_CUDA
/// Opens the first copy of GNU OpenMP, which binds the thread that loads it and
/// so leaves later copies one place. A wheel's copy is renamed, and not global.
static void *openGnuOpenMP() {
  const char *path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *found) -> int {
        if (!strstr(library->dlpi_name, "/libgomp"))
          return false;
        *static_cast<const char **>(found) = library->dlpi_name;
        return true;
      },
      static_cast<void *>(&path));
  return path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}
#endif

AllowedCpus::AllowedCpus() {
  if (sched_getaffinity(0, sizeof(mask), mask) != 0 || !mayOpenMPBindThreads())
    return;
#ifndef TAZZA_WITHOUT_CUDA
  if (void *library = openGnuOpenMP()) {
    widenToPlacesOf(library);
    dlclose(library);
  }
#endif
  widenToPlacesOf(RTLD_DEFAULT);
}

void AllowedCpus::widenToPlacesOf(void *library) {
  auto *countPlaces =
      reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  auto *countCpus =
      reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  auto *listCpus = reinterpret_cast<void (*)(int, int *)>(
      dlsym(library, "omp_get_place_proc_ids"));
  if (!countPlaces || !countCpus || !listCpus)
    return;

  CpuMask all = {};
  bool isBound = false;
  for (int place = 0; place < countPlaces(); ++place) {
    int numCpus = countCpus(place);
    auto *cpus = static_cast<int *>(calloc(numCpus, sizeof(int)));
    if (!cpus)
      return;
    listCpus(place, cpus);
    CpuMask own = {};
    for (int i = 0; i < numCpus; ++i)
      CPU_SET_S(cpus[i], sizeof(own), own);
    free(cpus);
    isBound |= CPU_EQUAL_S(sizeof(own), own, mask);
    CPU_OR_S(sizeof(all), all, all, own);
  }
  // Any other affinity is the application's own choice.
  if (isBound) {
    memcpy(mask, all, sizeof(mask));
    isWidened = true;
  }
}

int64_t AllowedCpus::count() const {
  int64_t known = CPU_COUNT_S(sizeof(mask), mask);
  return known > 0 ? known : sysconf(_SC_NPROCESSORS_ONLN);
}

void AllowedCpus::grantTo(pthread_t thread) const {
  if (isWidened)
    pthread_setaffinity_np(thread, sizeof(mask), mask);
}

void tazza::runtime::moveOff(const CpuMask &taken) {
  CpuMask allowed, others;
  if (sched_getaffinity(0, sizeof(allowed), allowed) != 0)
    return;
  CPU_AND_S(sizeof(others), others, allowed, taken);
  CPU_XOR_S(sizeof(others), others, others, allowed);
  // An empty mask is refused.
  if (sched_setaffinity(0, sizeof(others), others) == 0)
    sched_setaffinity(0, sizeof(allowed), allowed);
}
