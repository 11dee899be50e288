/*===- piped_caller.c - Calls an exported function on piped data --*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

/* Each tensor on either stream is its tazza_tensor, then its data. The command
 * line defines FUNCTION, SHAPES, the two counts, and TENSORS as &t[0], &t[1].
 */

#include "piped.h"

#include <stdio.h>
#include <stdlib.h>

static size_t countBytes(const tazza_tensor *tensor) {
  static const size_t kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  size_t bytes = kSizes[tensor->dtype];
  for (int axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->sizes[axis];
  return bytes;
}

static void check(int status) {
  if (status == TAZZA_OK)
    return;
  fputs(piped_last_error(), stderr);
  exit(status);
}

int main(void) {
  static tazza_tensor t[NUM_TENSORS];
  for (int i = 0; i < NUM_ARGUMENTS; ++i) {
    if (fread(&t[i], sizeof(t[i]), 1, stdin) != 1)
      abort();
    t[i].data = malloc(countBytes(&t[i]));
    if (fread(t[i].data, 1, countBytes(&t[i]), stdin) != countBytes(&t[i]))
      abort();
  }
  check(SHAPES(NULL, TENSORS));
  for (int i = NUM_ARGUMENTS; i < NUM_TENSORS; ++i)
    t[i].data = malloc(countBytes(&t[i]));
  check(FUNCTION(NULL, TENSORS));
  for (int i = NUM_ARGUMENTS; i < NUM_TENSORS; ++i) {
    fwrite(&t[i], sizeof(t[i]), 1, stdout);
    fwrite(t[i].data, 1, countBytes(&t[i]), stdout);
  }
  return 0;
}
