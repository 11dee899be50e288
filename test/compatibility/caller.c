/*===- caller.c - A program written against the first release -----*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

/* Frozen: this must build and pass with every later release, unchanged. It
 * calls the library "frozen", made from caller.mlir. */

#define _POSIX_C_SOURCE 200809L
#include "frozen.h"

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                      \
  do {                                                                         \
    if (!(condition)) {                                                        \
      printf("line %d: %s (%s)\n", __LINE__, #condition, frozen_last_error()); \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

enum { kRows = 300, kColumns = 401, kPitch = 416, kCallers = 4 };

static float image[kRows][kPitch], weights[kColumns];

static tazza_tensor makeMatrix(void *data, int64_t rows, int64_t pitch) {
  tazza_tensor matrix = {data, TAZZA_FLOAT32, 2, {rows, kColumns}, {pitch, 1}};
  return matrix;
}

static tazza_tensor makeVector(void *data, int64_t size) {
  tazza_tensor vector = {data, TAZZA_FLOAT32, 1, {size}, {1}};
  return vector;
}

static void checkLayout(void) {
  EXPECT(sizeof(tazza_tensor) == 272 && offsetof(tazza_tensor, dtype) == 8 &&
         offsetof(tazza_tensor, rank) == 12 &&
         offsetof(tazza_tensor, sizes) == 16 &&
         offsetof(tazza_tensor, strides) == 144);
  EXPECT(sizeof(tazza_context) == 48 &&
         offsetof(tazza_context, allocate) == 8 &&
         offsetof(tazza_context, release) == 16 &&
         offsetof(tazza_context, parallel_for) == 24 &&
         offsetof(tazza_context, stream) == 32 &&
         offsetof(tazza_context, device) == 40 &&
         offsetof(tazza_context, num_threads) == 44);
  EXPECT(TAZZA_BOOL == 0 && TAZZA_INT8 == 1 && TAZZA_INT16 == 2 &&
         TAZZA_INT32 == 3 && TAZZA_INT64 == 4 && TAZZA_UINT8 == 5 &&
         TAZZA_UINT16 == 6 && TAZZA_UINT32 == 7 && TAZZA_UINT64 == 8 &&
         TAZZA_FLOAT16 == 9 && TAZZA_BFLOAT16 == 10 && TAZZA_FLOAT32 == 11 &&
         TAZZA_FLOAT64 == 12);
  EXPECT(TAZZA_OK == 0 && TAZZA_ERROR_VALUE == 1 && TAZZA_ERROR_TYPE == 2 &&
         TAZZA_ERROR_INDEX == 3 && TAZZA_ERROR_MEMORY == 4 &&
         TAZZA_ERROR_UNSUPPORTED == 5 && TAZZA_ERROR_INTERNAL == 6 &&
         TAZZA_ERROR_DEVICE == 7);
}

/* Takes a context, and has a thread's signature. */
static void *checkValues(void *context) {
  tazza_tensor x = makeMatrix(image, kRows, kPitch);
  tazza_tensor w = makeVector(weights, kColumns);
  tazza_tensor y = {0}, total = {0};
  EXPECT(frozen_weigh_shapes(context, &x, &w, &y, &total) == 0);
  EXPECT(y.dtype == TAZZA_FLOAT32 && y.rank == 2 && y.sizes[0] == kRows &&
         y.sizes[1] == kColumns && y.strides[0] == kColumns && total.rank == 0);

  float (*weighed)[kColumns] = malloc(sizeof(float[kRows][kColumns]));
  float sum = 0, expected = 0;
  y.data = weighed;
  total.data = &sum;
  EXPECT(frozen_weigh(context, &x, &w, &y, &total) == 0);
  for (int row = 0; row < kRows; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      EXPECT(weighed[row][column] == image[row][column] * weights[column]);
      expected += weighed[row][column];
    }
  }
  EXPECT(sum == expected);
  free(weighed);
  return NULL;
}

static void checkGradient(void) {
  float gradient[kColumns];
  tazza_tensor x = makeMatrix(image, 2, kPitch);
  tazza_tensor w = makeVector(weights, kColumns);
  tazza_tensor dw = makeVector(gradient, kColumns);
  EXPECT(frozen_gradient(NULL, &x, &w, &dw) == 0);
  for (int column = 0; column < kColumns; ++column)
    EXPECT(gradient[column] == image[0][column] + image[1][column]);
}

static void *refuse(void *user, uint64_t bytes) {
  (void)user, (void)bytes;
  return NULL;
}

static void checkFailures(void) {
  float out[2][kColumns] = {{0}}, untouched[2][kColumns] = {{0}}, sum = 0;
  tazza_tensor x = makeMatrix(image, 2, kPitch);
  tazza_tensor w = makeVector(weights, kColumns);
  tazza_tensor y = makeMatrix(out, 2, kColumns);
  tazza_tensor total = {&sum, TAZZA_FLOAT32, 0, {0}, {0}};

  tazza_tensor wrong = makeVector(weights, 7);
  EXPECT(frozen_weigh(NULL, &x, &wrong, &y, &total) == TAZZA_ERROR_VALUE);
  EXPECT(strstr(frozen_last_error(), "'width' is 401"));
  EXPECT(frozen_weigh_shapes(NULL, &x, &wrong, &y, &total) != 0);
  wrong = w;
  wrong.dtype = TAZZA_INT32;
  EXPECT(frozen_weigh(NULL, &x, &wrong, &y, &total) == TAZZA_ERROR_TYPE);
  wrong = makeMatrix(image, 2, 1);
  wrong.strides[1] = 2;
  EXPECT(frozen_weigh(NULL, &wrong, &w, &y, &total) == TAZZA_ERROR_VALUE);
  EXPECT(strstr(frozen_last_error(), "strides"));
  wrong = makeMatrix(out, 1, kColumns);
  EXPECT(frozen_weigh(NULL, &x, &w, &wrong, &total) == TAZZA_ERROR_VALUE);
  EXPECT(frozen_weigh(NULL, &x, NULL, &y, &total) == TAZZA_ERROR_VALUE);

  tazza_context stingy = {0};
  stingy.allocate = refuse;
  EXPECT(frozen_weigh(&stingy, &x, &w, &y, &total) == TAZZA_ERROR_MEMORY);
  EXPECT(sum == 0 && memcmp((char *)out, (char *)untouched, sizeof(out)) == 0);
}

struct Counts {
  int allocated, released, loops;
};

static void *allocate(void *user, uint64_t bytes) {
  void *memory = NULL;
  ++((struct Counts *)user)->allocated;
  return posix_memalign(&memory, TAZZA_ALIGNMENT, bytes) == 0 ? memory : NULL;
}

static void release(void *user, void *memory) {
  ++((struct Counts *)user)->released;
  free(memory);
}

static void runBackwards(void *user, tazza_task task, void *closure,
                         int64_t count) {
  ++((struct Counts *)user)->loops;
  while (count > 0)
    task(closure, --count);
}

static void checkContexts(void) {
  struct Counts counts = {0, 0, 0};
  tazza_context context = {0};
  context.num_threads = 1;
  checkValues(&context);

  context.user = &counts;
  context.allocate = allocate;
  context.release = release;
  context.parallel_for = runBackwards;
  checkValues(&context);
  EXPECT(counts.allocated > 0 && counts.released == counts.allocated);
  EXPECT(counts.loops > 0);
}

int main(void) {
  for (int column = 0; column < kPitch; ++column)
    for (int row = 0; row < kRows; ++row)
      image[row][column] = column < kColumns ? (row + column) % 7 : -1000;
  for (int column = 0; column < kColumns; ++column)
    weights[column] = column % 3;

  checkLayout();
  checkGradient();
  checkFailures();
  checkContexts();
  pthread_t callers[kCallers];
  for (int i = 0; i < kCallers; ++i)
    EXPECT(pthread_create(&callers[i], NULL, checkValues, NULL) == 0);
  for (int i = 0; i < kCallers; ++i)
    pthread_join(callers[i], NULL);
  puts("passed");
  return 0;
}
