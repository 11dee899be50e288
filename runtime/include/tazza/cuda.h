/*===- cuda.h - CUDA devices and their memory ---------------------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

/* The driver is loaded at the first call that needs it. Work goes to the
 * primary context of the tazza_context's device, in the order of its stream. A
 * null context stands for device 0 and the legacy default stream. Every call
 * leaves the thread's current CUDA context as it found it. */

#ifndef TAZZA_CUDA_H
#define TAZZA_CUDA_H

#include "tazza/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Fails, saying why, if the driver is missing or too old, or was started
 *  before a fork. A driver that finds no device gives a count of 0. */
TAZZA_API tazza_status tazza_cuda_count_devices(int32_t *count);

typedef struct tazza_cuda_device {
  char name[256];
  /** As in sm_90. */
  int32_t compute_capability;
} tazza_cuda_device;

TAZZA_API tazza_status tazza_cuda_describe(int32_t device,
                                           tazza_cuda_device *description);

/** Whether a device is new enough to run compiled code. */
TAZZA_API tazza_status tazza_cuda_is_usable(int32_t device, int32_t *answer);

/** The first usable device. Where there is none it is 0, on which a call says
 *  why. */
TAZZA_API tazza_status tazza_cuda_choose_device(int32_t *device);

/** What to compile for a device, as in "cuda:sm_90". The text is static. */
TAZZA_API tazza_status tazza_cuda_choose_target(int32_t device,
                                                const char **target);

/** Memory for the work that is queued from now on. 0 bytes give null. */
TAZZA_API tazza_status tazza_cuda_allocate(const tazza_context *context,
                                           uint64_t bytes, void **memory);

/** Takes memory back once the work queued so far is done. Accepts null, and
 *  does nothing after a fork or once the driver has shut down. */
TAZZA_API tazza_status tazza_cuda_release(const tazza_context *context,
                                          void *memory);

/** Copies from the host, whose memory may be reused as soon as this returns. */
TAZZA_API tazza_status tazza_cuda_upload(const tazza_context *context, void *to,
                                         const void *from, uint64_t bytes);

/** Copies to the host, and waits for that. */
TAZZA_API tazza_status tazza_cuda_download(const tazza_context *context,
                                           void *to, const void *from,
                                           uint64_t bytes);

/** Makes later work on the context's stream wait for what `stream` holds now.
 *  The host waits only if the context's stream is being captured into a graph
 *  and `stream` is not. */
TAZZA_API tazza_status tazza_cuda_follow(const tazza_context *context,
                                         void *stream);

/** Whether the work that is queued now goes into a CUDA graph. */
TAZZA_API tazza_status tazza_cuda_is_capturing(const tazza_context *context,
                                               int32_t *answer);

/** Waits for the work queued so far. */
TAZZA_API tazza_status tazza_cuda_synchronize(const tazza_context *context);

/** Waits for the work queued so far on every stream of a device, and leaves
 *  any capture intact. */
TAZZA_API tazza_status tazza_cuda_synchronize_device(int32_t device);

/** Frees what devices hold for a module, having waited for those that hold any.
 *  No call of its functions may be under way; a later one loads them again. A
 *  CUDA graph keeps the code that it has captured. */
TAZZA_API void tazza_cuda_unload(const tazza_module *module);

#ifdef __cplusplus
}
#endif

#endif /* TAZZA_CUDA_H */
