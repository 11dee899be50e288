// Reads and writes binary PGM images of 8 bits a pixel.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef PGM_H
#define PGM_H

typedef struct Image {
  int width, height;
  unsigned char *pixels;
} Image;

// Each returns null, or else what went wrong. The caller frees `pixels`.
const char *readPgm(const char *path, Image *image);
const char *writePgm(const char *path, const Image *image);

#endif // PGM_H
