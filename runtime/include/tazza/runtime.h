/*===- runtime.h - Calling compiled functions ---------------------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

#ifndef TAZZA_RUNTIME_H
#define TAZZA_RUNTIME_H

#include "tazza/abi.h"

#define TAZZA_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/** The message of this thread's last failure, valid until its next one. */
TAZZA_API const char *tazza_last_error(void);

/** The dtype's NumPy name, or null if there is no such dtype. */
TAZZA_API const char *tazza_dtype_name(tazza_dtype dtype);

/** The bytes in one element, or 0 if there is no such dtype. */
TAZZA_API int32_t tazza_dtype_size(tazza_dtype dtype);

/** Checks the arguments, then sets the dtype, rank, sizes and strides of each
 *  result and fills `plan`, which holds function->plan_size values. The byte
 *  size of every result then fits in int64_t. `context` may be null, and so may
 *  `plan` if only the shapes are wanted. */
TAZZA_API tazza_status tazza_prepare(const tazza_function *function,
                                     const tazza_context *context,
                                     const tazza_tensor *arguments,
                                     tazza_tensor *results, int64_t *plan);

/** Runs a call that tazza_prepare accepted, once the caller has pointed each
 *  result at memory that overlaps no argument and no other result. The
 *  arguments must not have changed, and one that is written must overlap no
 *  other. Values that a size or a check depended on are computed again, which
 *  the calls in one step avoid. */
TAZZA_API tazza_status tazza_execute(const tazza_function *function,
                                     const tazza_context *context,
                                     const tazza_tensor *arguments,
                                     const tazza_tensor *results,
                                     int64_t *plan);

/** Prepares and executes in one step, into results that the caller has already
 *  shaped. On any failure but a GPU driver's, nothing is written. A CUDA
 *  function returns once its work is queued. */
TAZZA_API tazza_status tazza_call(const tazza_function *function,
                                  const tazza_context *context,
                                  const tazza_tensor *arguments,
                                  const tazza_tensor *results);

/** Points the `data` of each result at memory that overlaps no argument and no
 *  other result. The call has set the other members, and left that one as it
 *  was. Any status but TAZZA_OK ends the call, which returns it and records no
 *  message.
 *
 *  It runs on the calling thread, in that thread's own floating-point modes and
 *  CUDA context, and may call anything. The rest of the call heeds the
 *  interrupt that it leaves the thread with. It must return, and not unwind. */
typedef tazza_status (*tazza_provider)(void *user, tazza_tensor *results);

/** As tazza_call, for results whose shapes the caller does not know. Once every
 *  check has passed, it describes them as tazza_prepare does, calls `provide`
 *  once, and computes them. It is for the caller to see that an argument which
 *  is written overlaps no other. */
TAZZA_API tazza_status tazza_call_with_provider(const tazza_function *function,
                                                const tazza_context *context,
                                                const tazza_tensor *arguments,
                                                tazza_tensor *results,
                                                tazza_provider provide,
                                                void *user);

/** Lets an application stop a call or a compile that is under way. */
typedef struct tazza_interrupt {
  /** Asked often, by any thread that does the work. Once it has returned
   *  nonzero, that work soon ends with TAZZA_INTERRUPTED, and may leave its
   *  results partly written. A CUDA function never asks. */
  int32_t (*is_requested)(void *user);
  void *user;
  /** If nonzero, a call stops asking before it writes any result. */
  int32_t spares_results;
} tazza_interrupt;

/** A status that only a tazza_interrupt brings about. */
#define TAZZA_INTERRUPTED (-1)

/** Applies `interrupt`, which may be null, to the work that this thread begins
 *  from now on. Returns the one that it replaces. */
TAZZA_API const tazza_interrupt *
tazza_set_interrupt(const tazza_interrupt *interrupt);

/** This thread's interrupt, or null. A context's `parallel_for` can ask it
 *  while it waits, if only the calling thread learns of a request. */
TAZZA_API const tazza_interrupt *tazza_get_interrupt(void);

/** Shows a message, whose values are in the host's memory. It runs on the
 * thread that made the call, in that thread's own floating-point modes. It must
 *  return, and not unwind. */
typedef void (*tazza_printer)(const tazza_message *message);

/** Sets the printer of all threads, and returns the one that it replaces. While
 *  that is null, as it is at first, programs print nothing. */
TAZZA_API tazza_printer tazza_set_printer(tazza_printer printer);

/** Aligned memory for a result. Large blocks come from a bounded pool, since
 *  fresh pages cost more than most kernels. On failure, records the message
 *  and returns null. */
TAZZA_API void *tazza_allocate(uint64_t bytes);

/** Takes back memory from tazza_allocate, on any thread. Accepts null. */
TAZZA_API void tazza_release(void *memory);

/** Sets how many threads a call may use, the caller's included. 0 restores the
 *  default: TAZZA_NUM_THREADS, or what affinity and CPU quota allow. */
TAZZA_API tazza_status tazza_set_num_threads(int32_t count);

TAZZA_API int32_t tazza_get_num_threads(void);

#ifdef __cplusplus
}
#endif

#endif /* TAZZA_RUNTIME_H */
