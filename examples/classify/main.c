// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Names what is in a photograph, with the library that export.py writes.

#include "net.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kTop = 5, kMaxSide = 1 << 15 };

typedef struct {
  long width, height;
  unsigned char *pixels;
} Photograph;

// The next number of a PPM header, or 0. It takes the space after that too.
static long readNumber(FILE *file) {
  int c = getc(file);
  for (int inComment = 0; c != EOF && (inComment || isspace(c) || c == '#');
       c = getc(file))
    inComment = c == '#' || (inComment && c != '\n' && c != '\r');
  long number = 0;
  for (; isdigit(c) && number <= kMaxSide; c = getc(file))
    number = number * 10 + c - '0';
  return isspace(c) && number <= kMaxSide ? number : 0;
}

// Returns what is wrong, or null.
static const char *readPhotograph(FILE *file, Photograph *photograph) {
  char magic[2];
  if (fread(magic, 2, 1, file) != 1 || memcmp(magic, "P6", 2) != 0)
    return "it is not a binary PPM image";
  photograph->width = readNumber(file);
  photograph->height = readNumber(file);
  size_t count = (size_t)photograph->width * (size_t)photograph->height;
  if (count == 0 || readNumber(file) != 255)
    return "it must have 8 bits a colour, and sides of 1 to 32768 pixels";
  photograph->pixels = malloc(3 * count);
  if (!photograph->pixels)
    return "it does not fit in memory";
  return fread(photograph->pixels, 3, count, file) == count ? NULL
                                                            : "it is cut short";
}

static void printLabel(FILE *labels, int64_t number) {
  int64_t line = 0;
  int isFound = 0;
  if (labels) {
    rewind(labels);
    for (int c = getc(labels); c != EOF && line <= number; c = getc(labels)) {
      if (c == '\n')
        ++line;
      else if (line == number)
        isFound = putchar(c) != EOF;
    }
  }
  if (!isFound)
    printf("class %lld", (long long)number);
  putchar('\n');
}

static int classify(const Photograph *photograph, FILE *labels) {
  // The strides pick the square in the middle.
  long width = photograph->width, height = photograph->height;
  long side = width < height ? width : height;
  long corner = (height - side) / 2 * width + (width - side) / 2;
  tazza_tensor square = {photograph->pixels + 3 * corner,
                         TAZZA_UINT8,
                         3,
                         {side, side, 3},
                         {3 * width, 3, 1}};

  float chances[kTop];
  int64_t classes[kTop];
  tazza_tensor values = {chances, TAZZA_FLOAT32, 1, {kTop}, {1}};
  tazza_tensor indices = {classes, TAZZA_INT64, 1, {kTop}, {1}};
  if (net_classify(NULL, &square, &values, &indices)) {
    fprintf(stderr, "%s\n", net_last_error());
    return 1;
  }
  for (int i = 0; i < kTop; ++i) {
    printf("%5.1f%%  ", 100 * chances[i]);
    printLabel(labels, classes[i]);
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3) {
    fprintf(stderr, "usage: %s PHOTOGRAPH.ppm [LABELS.txt]\n", argv[0]);
    return 2;
  }
  FILE *files[2] = {NULL, NULL};
  for (int i = 1; i < argc; ++i) {
    files[i - 1] = fopen(argv[i], "rb");
    if (!files[i - 1]) {
      perror(argv[i]);
      return 1;
    }
  }
  Photograph photograph = {0, 0, NULL};
  const char *fault = readPhotograph(files[0], &photograph);
  if (fault)
    fprintf(stderr, "cannot read %s: %s\n", argv[1], fault);
  int status = fault ? 1 : classify(&photograph, files[1]);
  free(photograph.pixels);
  return status;
}
