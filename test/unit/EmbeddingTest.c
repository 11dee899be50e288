/*===- EmbeddingTest.c - The runtime core in a plain C program ----*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

#include "tazza/runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { kCount = 100 };

static void square(void *data, int64_t index) {
  ((int64_t *)data)[index] = index * index;
}

static tazza_status fillSquares(tazza_frame *frame,
                                const tazza_tensor *arguments,
                                const tazza_tensor *results, int64_t *plan) {
  frame->parallel_for(frame, square, results[0].data, kCount);
  return TAZZA_OK;
}

int main(void) {
  const int64_t size = kCount;
  const tazza_type type = {TAZZA_INT64, 1, &size};
  const tazza_function function = {
      .name = "squares", .num_results = 1, .types = &type, .run = fillSquares};

  int64_t squares[kCount];
  const tazza_tensor result = {squares, TAZZA_INT64, 1, {kCount}, {1}};
  if (tazza_call(&function, NULL, NULL, &result) != TAZZA_OK) {
    fprintf(stderr, "%s\n", tazza_last_error());
    return EXIT_FAILURE;
  }
  for (int64_t i = 0; i < kCount; ++i)
    if (squares[i] != i * i)
      return EXIT_FAILURE;
  return EXIT_SUCCESS;
}
