// Reads digits with the network that train.py exports. Each line of the input
// is a label and then 64 pixels.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "digits.h"

#include <stdio.h>

enum { kSide = 8, kPixels = kSide * kSide, kBatch = 100 };

static uint8_t images[kBatch][kPixels];
static int labels[kBatch];

/// Returns how many samples there were, or -1 if the input is malformed.
static int readBatch(void) {
  for (int count = 0; count < kBatch; ++count) {
    int found = scanf("%2d", &labels[count]);
    if (found != 1)
      return found == EOF ? count : -1;
    for (int i = 0; i < kPixels; ++i)
      if (scanf("%2hhu", &images[count][i]) != 1)
        return -1;
  }
  return kBatch;
}

int main(void) {
  int count, total = 0, right = 0;
  while ((count = readBatch()) > 0) {
    int64_t guesses[kBatch];
    tazza_tensor in = {
        images, TAZZA_UINT8, 3, {count, kSide, kSide}, {kPixels, kSide, 1}};
    tazza_tensor out = {guesses, TAZZA_INT64, 1, {count}, {1}};
    if (digits_classify(NULL, &in, &out) != TAZZA_OK) {
      fprintf(stderr, "%s\n", digits_last_error());
      return 1;
    }
    for (int i = 0; i < count; ++i) {
      putchar('0' + (int)guesses[i]);
      right += guesses[i] == labels[i];
    }
    putchar('\n');
    total += count;
  }
  if (count < 0) {
    fputs("expected lines of a label and 64 pixels\n", stderr);
    return 1;
  }
  printf("%d of %d right\n", right, total);
  return 0;
}
