// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#include "pgm.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Reads a number of the header and the space after it. Returns 0 if it cannot.
static int readNumber(FILE *file) {
  int c, number = 0;
  while (isspace(c = getc(file)) || c == '#')
    if (c == '#')
      while (c != '\n' && c != EOF)
        c = getc(file);
  for (; isdigit(c) && number < INT_MAX / 10; c = getc(file))
    number = number * 10 + (c - '0');
  return isspace(c) ? number : 0;
}

static const char *readImage(FILE *file, Image *image) {
  if (getc(file) != 'P' || getc(file) != '5' ||
      !(image->width = readNumber(file)) ||
      !(image->height = readNumber(file)) || readNumber(file) != 255)
    return "not a binary PGM image whose white is 255";
  size_t size = (size_t)image->width * image->height;
  image->pixels = malloc(size);
  if (!image->pixels)
    return "the image is too large";
  if (fread(image->pixels, 1, size, file) != size)
    return "the image is cut short";
  return NULL;
}

const char *readPgm(const char *path, Image *image) {
  *image = (Image){0};
  FILE *file = fopen(path, "rb");
  if (!file)
    return strerror(errno);
  const char *problem = readImage(file, image);
  fclose(file);
  return problem;
}

const char *writePgm(const char *path, const Image *image) {
  FILE *file = fopen(path, "wb");
  if (!file)
    return strerror(errno);
  fprintf(file, "P5\n%d %d\n255\n", image->width, image->height);
  fwrite(image->pixels, image->width, image->height, file);
  int failed = ferror(file);
  return fclose(file) || failed ? strerror(errno) : NULL;
}
