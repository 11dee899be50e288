/*===- types.h - What callers of compiled code need ---------------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

#ifndef TAZZA_TYPES_H
#define TAZZA_TYPES_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TAZZA_MAX_RANK 16

/** Every allocator returns memory aligned to this many bytes. */
#define TAZZA_ALIGNMENT 64

typedef int32_t tazza_status;
enum {
  TAZZA_OK = 0,
  /** A wrong rank, size, stride or value, or a malformed program. */
  TAZZA_ERROR_VALUE = 1,
  /** A wrong element type. */
  TAZZA_ERROR_TYPE = 2,
  /** An index or axis out of range. */
  TAZZA_ERROR_INDEX = 3,
  TAZZA_ERROR_MEMORY = 4,
  /** A target, ABI version or device that is not available. */
  TAZZA_ERROR_UNSUPPORTED = 5,
  /** A fault in Tazza itself. */
  TAZZA_ERROR_INTERNAL = 6,
  /** A failure that the GPU's driver reported. */
  TAZZA_ERROR_DEVICE = 7,
  /** A NaN, in a program that asks to be told. */
  TAZZA_ERROR_NAN = 8
};

typedef int32_t tazza_dtype;
enum {
  /** One byte; any value but 0 is true. */
  TAZZA_BOOL = 0,
  TAZZA_INT8 = 1,
  TAZZA_INT16 = 2,
  TAZZA_INT32 = 3,
  TAZZA_INT64 = 4,
  TAZZA_UINT8 = 5,
  TAZZA_UINT16 = 6,
  TAZZA_UINT32 = 7,
  TAZZA_UINT64 = 8,
  TAZZA_FLOAT16 = 9,
  TAZZA_BFLOAT16 = 10,
  TAZZA_FLOAT32 = 11,
  TAZZA_FLOAT64 = 12
};

/** A view of memory that the caller owns. Strides count elements. */
typedef struct tazza_tensor {
  void *data;
  tazza_dtype dtype;
  int32_t rank;
  int64_t sizes[TAZZA_MAX_RANK];
  int64_t strides[TAZZA_MAX_RANK];
} tazza_tensor;

/** One piece of a parallel loop. Tasks never wait on each other. */
typedef void (*tazza_task)(void *closure, int64_t index);

/** What an application lends to a call. A null member selects the default. */
typedef struct tazza_context {
  /** Passed to each callback. */
  void *user;
  /** Scratch memory, or null on failure. `release`, if there is one, takes it
   *  back before the call returns, and is given no other memory. */
  void *(*allocate)(void *user, uint64_t bytes);
  void (*release)(void *user, void *memory);
  /** Runs task(closure, i) for each i in [0, count), in any order. */
  void (*parallel_for)(void *user, tazza_task task, void *closure,
                       int64_t count);
  /** The CUstream that a CUDA function's work joins, and the ordinal of its
   *  device. A CUDA function ignores the callbacks, and CPU code these two. */
  void *stream;
  int32_t device;
  /** How many threads `parallel_for` has, as a hint. Without `parallel_for`,
   *  the most that Tazza's own pool may use: 1 keeps to the calling thread. */
  int32_t num_threads;
} tazza_context;

#ifdef __cplusplus
}
#endif

#endif /* TAZZA_TYPES_H */
