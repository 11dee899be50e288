//===- peak.c - Multiplies and adds, and touches no memory ----------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Enough independent sums to hide the latency, and few enough for the
// registers.
#if defined(__AVX512F__)
enum { kLanes = 16, kSums = 16 };
#elif defined(__AVX__)
enum { kLanes = 8, kSums = 12 };
#elif defined(__aarch64__)
enum { kLanes = 4, kSums = 24 };
#else
enum { kLanes = 4, kSums = 12 };
#endif

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float))));

/// Shares `flops` operations among the threads. The result keeps them alive.
float multiplyAndAdd(long flops, int threads, float factor) {
  long steps = flops / (2L * kLanes * kSums * threads);
  float total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
  {
    Vector sums[kSums], zero = {0};
    for (int i = 0; i < kSums; ++i)
      for (int lane = 0; lane < kLanes; ++lane)
        sums[i][lane] = (float)(i * kLanes + lane);
    Vector factors = zero + factor;
    for (long step = 0; step < steps; ++step)
#pragma GCC unroll 24
      for (int i = 0; i < kSums; ++i)
        sums[i] = sums[i] * factors + factors;
    for (int i = 0; i < kSums; ++i)
      for (int lane = 0; lane < kLanes; ++lane)
        total += sums[i][lane];
  }
  return total;
}
