//===- floor.c - Moves bytes and computes nothing -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <stddef.h>
#include <stdint.h>

enum { LinesInBlock = 4, BlocksAhead = 12 };

typedef uint64_t Line __attribute__((vector_size(64)));
typedef struct {
  Line lines[LinesInBlock];
} Block;

/// Walks `reads` arrays in `source` and `writes` arrays in `target` side by
/// side. Each is `blocks` long. The result only keeps the loads alive.
uint64_t moveBlocks(const Block *source, size_t reads, Block *target,
                    size_t writes, size_t blocks, int streams, int prefetches,
                    int threads) {
  // An odd distance keeps the arrays in different sets of the cache.
  size_t distance = blocks | 1;
  uint64_t digest = 0;
#pragma omp parallel num_threads(threads) reduction(^ : digest)
  {
    Line mixed = {1, 2, 3, 4, 5, 6, 7, 8};
#pragma omp for schedule(static) nowait
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t array = 0; array < reads; ++array) {
        const Block *from = &source[array * distance + block];
        for (int line = 0; line < LinesInBlock; ++line) {
          if (prefetches)
            __builtin_prefetch(&from[BlocksAhead].lines[line]);
          mixed ^= from->lines[line];
        }
      }
      for (size_t array = 0; array < writes; ++array) {
        Line *to = target[array * distance + block].lines;
        // In one loop, the compiler would merge the stores into a plain one.
        for (int line = 0; streams && line < LinesInBlock; ++line)
          __builtin_nontemporal_store(mixed, &to[line]);
        for (int line = 0; !streams && line < LinesInBlock; ++line)
          to[line] = mixed;
      }
    }
    digest ^= __builtin_reduce_xor(mixed);
  }
  return digest;
}
