/*===- ConstantsTest.c - Lending constants from a C program -------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

#include "tazza/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                      \
  if (!(condition)) {                                                          \
    fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, tazza_last_error());    \
    exit(EXIT_FAILURE);                                                        \
  }

enum { kCount = 1 << 14 };

typedef struct Weights {
  int32_t data[kCount];
  int releases;
} Weights;

static const int64_t size = kCount;
static const tazza_type type = {TAZZA_INT32, 1, &size};

static void release(void *owner) { ++((Weights *)owner)->releases; }

/* The program returns the weights, or the outcome of an op on them. */
static tazza_executable *load(Weights *weights, int32_t step, const char *op,
                              const tazza_executable *earlier) {
  for (int32_t i = 0; i < kCount; ++i)
    weights->data[i] = i * step;
  tazza_builder *builder = tazza_builder_create("f");
  tazza_value value;
  int32_t count;
  EXPECT(!tazza_builder_lend_constant(builder, &type, weights->data, release,
                                      weights, &value));
  tazza_value result = value;
  EXPECT(!op ||
         !tazza_builder_add_op(builder, op, &value, 1, NULL, &result, &count));

  tazza_program *program;
  const char *outline;
  tazza_executable *executable;
  EXPECT(!tazza_builder_finish(builder, &result, 1, &program));
  EXPECT(!tazza_program_outline(program, &outline) && strlen(outline) < 1000);
  EXPECT(!tazza_recompile(program, NULL, earlier, &executable));
  tazza_program_destroy(program);
  tazza_builder_destroy(builder);
  return executable;
}

static int hasStep(const tazza_executable *executable, int32_t step) {
  static int32_t values[kCount];
  const tazza_tensor result = {values, TAZZA_INT32, 1, {kCount}, {1}};
  EXPECT(!tazza_call(tazza_executable_module(executable)->functions, NULL, NULL,
                     &result));
  for (int32_t i = 0; i < kCount; ++i)
    if (values[i] != i * step)
      return 0;
  return 1;
}

int main(void) {
  static Weights weights[4];
  setenv("TAZZA_CACHE_DIR", "", 1);

  /* Other values take the same code, and each executable keeps its own. */
  tazza_executable *first = load(&weights[0], 2, NULL, NULL);
  tazza_executable *second = load(&weights[1], 3, NULL, first);
  EXPECT(!tazza_executable_was_cached(first));
  EXPECT(tazza_executable_was_cached(second));
  EXPECT(hasStep(first, 2) && weights[0].releases == 0);
  tazza_executable_destroy(first);
  EXPECT(hasStep(second, 3) && weights[0].releases == 1);

  /* Another program does not. Its outcome is all that it needs from now on. */
  tazza_executable *third = load(&weights[2], 4, "tazza.negative", second);
  EXPECT(!tazza_executable_was_cached(third) && weights[2].releases == 1);
  memset(weights[2].data, 0, sizeof(weights[2].data));
  EXPECT(hasStep(third, -4));
  tazza_executable_destroy(second);
  tazza_executable_destroy(third);
  EXPECT(weights[1].releases == 1 && weights[2].releases == 1);

  /* A refusal gives the data back too. */
  tazza_builder *builder = tazza_builder_create("f");
  tazza_value value;
  EXPECT(tazza_builder_lend_constant(builder, &type,
                                     (char *)weights[3].data + 1, release,
                                     &weights[3], &value) == TAZZA_ERROR_VALUE);
  EXPECT(weights[3].releases == 1);
  tazza_builder_destroy(builder);
  return EXIT_SUCCESS;
}
