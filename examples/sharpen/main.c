// Sharpens a photograph with a kernel that was compiled ahead of time.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "filters.h"
#include "pgm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void check(const char *subject, const char *problem) {
  if (!problem)
    return;
  fprintf(stderr, "%s: %s\n", subject, problem);
  exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
  if (argc != 4)
    check("usage", "sharpen IN.pgm OUT.pgm AMOUNT");
  char *end;
  float strength = strtof(argv[3], &end);
  if (end == argv[3] || *end || !isfinite(strength))
    check(argv[3], "the amount must be a number, such as 1.5");
  Image in;
  check(argv[1], readPgm(argv[1], &in));

  tazza_tensor image = {.data = in.pixels,
                        .dtype = TAZZA_UINT8,
                        .rank = 2,
                        .sizes = {in.height, in.width},
                        .strides = {in.width, 1}};
  tazza_tensor amount = {.data = &strength, .dtype = TAZZA_FLOAT32};

  // The library gives the result's shape, and the application its memory.
  tazza_tensor result = {0};
  if (filters_sharpen_shapes(NULL, &image, &amount, &result))
    check("sharpen", filters_last_error());
  Image out = {.width = (int)result.sizes[1], .height = (int)result.sizes[0]};
  result.data = out.pixels = malloc((size_t)out.width * out.height);
  if (!out.pixels)
    check("sharpen", "out of memory");
  if (filters_sharpen(NULL, &image, &amount, &result))
    check("sharpen", filters_last_error());

  check(argv[2], writePgm(argv[2], &out));
  free(out.pixels);
  free(in.pixels);
  return EXIT_SUCCESS;
}
