/*===- compiler.h - Building, compiling and loading programs ------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

/* A failure leaves its message in tazza_last_error(); one that has a place in
 * the source starts with file:line:col. One thread at a time may use a program
 * or a builder, and any number an executable. A fork waits for the calls of
 * these functions that other threads have under way. */

#ifndef TAZZA_COMPILER_H
#define TAZZA_COMPILER_H

#include "tazza/runtime.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A verified module of functions in the tazza dialect. */
typedef struct tazza_program tazza_program;

/** Parses MLIR text or bytecode. `name` stands for it in messages. */
TAZZA_API tazza_status tazza_program_parse(const char *text, size_t length,
                                           const char *name,
                                           tazza_program **program);

/** As tazza_program_parse, but it also takes a module at a later stage, which
 *  can do all that C can. */
TAZZA_API tazza_status tazza_program_parse_trusted(const char *text,
                                                   size_t length,
                                                   const char *name,
                                                   tazza_program **program);

TAZZA_API void tazza_program_destroy(tazza_program *program);

/** A null pointer to options, or a zeroed member, selects the default. */
typedef struct tazza_options {
  /** "native", "x86-64", "x86-64-v3", "x86-64-v4", or a GPU as in
   *  "cuda:sm_90". The default is this machine, capped by TAZZA_TARGET. */
  const char *target;
  /** Nonzero selects plain affine loops in place of the tuned pipeline. */
  int32_t plain;
} tazza_options;

/** Says which arguments of a function, all of rank 0, stay in the host's memory
 *  when it runs on a GPU. They reach its kernels by value, and checking them
 *  waits for no device. This replaces any earlier choice. */
TAZZA_API tazza_status tazza_program_keep_on_host(tazza_program *program,
                                                  const char *function,
                                                  const int32_t *arguments,
                                                  int32_t num_arguments);

/** Makes some results of a function updates. `arguments` has, for each result,
 *  the position of the argument that it overwrites, or -1. In the compiled
 *  function such an argument is TAZZA_WRITTEN, and the result is left out. This
 *  replaces any earlier choice. */
TAZZA_API tazza_status tazza_program_set_updates(tazza_program *program,
                                                 const char *function,
                                                 const int32_t *arguments,
                                                 int32_t num_results);

/** Prints the program at a stage: "tazza", "linalg", "dispatches", "loops",
 * "llvm", "asm" or, for a GPU, "ptx". The program owns `*text`, until this is
 * next called on it. */
TAZZA_API tazza_status tazza_program_text(tazza_program *program,
                                          const tazza_options *options,
                                          const char *stage, const char **text);

/** As the stage "tazza", with only a name for each constant whose values are
 *  not compiled into the code. */
TAZZA_API tazza_status tazza_program_outline(tazza_program *program,
                                             const char **text);

/** Counts the loop nests over full-size data that the program compiles to. */
TAZZA_API tazza_status tazza_program_count_kernels(tazza_program *program,
                                                   int64_t *count);

/** Makes separate calls of the two passes of a program's one function, which
 *  takes cotangents last and returns gradients last. The first function then
 *  takes the other arguments, and returns the other results followed by the
 *  statistics worth saving. The second takes all the arguments followed by
 * those statistics, and returns the gradients. */
TAZZA_API tazza_status tazza_program_split_backward(
    tazza_program *program, int32_t num_forward_arguments,
    int32_t num_forward_results);

/** Names an argument, and those of its sizes for which `size_names`, of the
 *  argument's rank, is not null. Sizes of one name must be equal at run time.
 *  Either pointer may be null. The names stand in an exported header. */
TAZZA_API tazza_status tazza_program_name_argument(
    tazza_program *program, const char *function, int32_t argument,
    const char *name, const char *const *size_names);

/** As tazza_program_name_argument, for a result. The names of its sizes are
 *  only labels, which nothing checks. */
TAZZA_API tazza_status tazza_program_name_result(tazza_program *program,
                                                 const char *function,
                                                 int32_t result,
                                                 const char *name,
                                                 const char *const *size_names);

/** Makes a program that has the functions of all `parts`, which stay as they
 *  are, and holds equal constants once. Public functions need distinct names.
 */
TAZZA_API tazza_status tazza_program_join(tazza_program *const *parts,
                                          int32_t num_parts,
                                          tazza_program **program);

/** Lets an application show how far a compile or an export has come. */
typedef struct tazza_progress {
  /** Told how many kernels are done, and how many are expected in all, which
   *  may change. Those in the disk cache do not count. It runs on any of the
   *  compile's threads, one at a time, and must not call these functions. */
  void (*report)(void *user, int64_t done, int64_t total);
  void *user;
} tazza_progress;

/** Applies `progress`, which may be null, to the compiles that this thread
 *  begins from now on. Returns the one that it replaces. */
TAZZA_API const tazza_progress *
tazza_set_progress(const tazza_progress *progress);

/** A null pointer to options, or a zeroed member, selects the default. */
typedef struct tazza_export_options {
  /** As in tazza_options, or "aarch64". Only levels of x86-64 can share a
   *  library. The default is x86-64, x86-64-v3 and x86-64-v4. */
  const char *const *targets;
  int32_t num_targets;
  /** Nonzero has the system's C compiler link a shared library. */
  int32_t shared;
} tazza_export_options;

/** For a `path` of DIR/NAME, writes DIR/NAME.h and DIR/libNAME.a or .so, making
 *  DIR if need be. A failure leaves any earlier files as they were. */
TAZZA_API tazza_status
tazza_program_export(tazza_program *program, const char *path,
                     const tazza_export_options *options);

/** Machine code loaded into this process. It may outlive its program. */
typedef struct tazza_executable tazza_executable;

/** Loads the code from the disk cache, or else compiles it and stores it there.
 *  A cache that cannot be used is no failure. */
TAZZA_API tazza_status tazza_compile(tazza_program *program,
                                     const tazza_options *options,
                                     tazza_executable **executable);

/** As tazza_compile. If the program differs from that of `earlier` only in the
 *  values of constants, it takes that code, whether or not there is a cache.
 *  `earlier` may be null, and stays as it is. */
TAZZA_API tazza_status tazza_recompile(tazza_program *program,
                                       const tazza_options *options,
                                       const tazza_executable *earlier,
                                       tazza_executable **executable);

/** As tazza_compile, but each call records its dispatches, for
 *  tazza_executable_report. The kernels are the same. One thread at a time may
 *  use such an executable. */
TAZZA_API tazza_status tazza_compile_for_profile(tazza_program *program,
                                                 const tazza_options *options,
                                                 tazza_executable **executable);

/** Describes the median of the last 1,000 calls, as a "table", as a JSON list
 *  of "kernels", or as a Chrome "trace". The executable owns `*text`, until
 *  this is next called on it. */
TAZZA_API tazza_status tazza_executable_report(tazza_executable *executable,
                                               const char *format,
                                               const char **text);

/** Loads a shared library that tazza_program_export wrote. */
TAZZA_API tazza_status tazza_executable_open(const char *path,
                                             tazza_executable **executable);

/** The public functions, valid as long as the executable. */
TAZZA_API const tazza_module *
tazza_executable_module(const tazza_executable *executable);

/** Nonzero if the code came from the disk cache or from an earlier executable,
 *  and the compiler did not run. */
TAZZA_API int32_t
tazza_executable_was_cached(const tazza_executable *executable);

TAZZA_API void tazza_executable_destroy(tazza_executable *executable);

/** The disk cache is the folder TAZZA_CACHE_DIR, by default "tazza" in the XDG
 *  cache; the empty name turns it off. This fails, saying why, if the cache is
 *  on but cannot be used in full. */
TAZZA_API tazza_status tazza_cache_check(void);

/** Deletes the disk cache's own files, and leaves any other in its folder. */
TAZZA_API tazza_status tazza_cache_clear(void);

/** Builds a program of one function, op by op. */
typedef struct tazza_builder tazza_builder;

/** Names a tensor or a size within one builder. */
typedef int32_t tazza_value;

TAZZA_API tazza_builder *tazza_builder_create(const char *function_name);

TAZZA_API void tazza_builder_destroy(tazza_builder *builder);

/** Sets the source location of what is added next. */
TAZZA_API void tazza_builder_locate(tazza_builder *builder, const char *file,
                                    int32_t line, int32_t column);

/** Appends an argument. This is allowed at any point. */
TAZZA_API tazza_status tazza_builder_add_argument(tazza_builder *builder,
                                                  const tazza_type *type,
                                                  tazza_value *value);

/** Appends a constant, copying its dense, row-major `data`. If its elements are
 *  all equal, that value is compiled into the code. */
TAZZA_API tazza_status tazza_builder_add_constant(tazza_builder *builder,
                                                  const tazza_type *type,
                                                  const void *data,
                                                  tazza_value *value);

/** Appends a constant on the caller's own `data`, aligned to its elements. Its
 *  values are never compiled into the code, so others of the same type find
 *  that in the cache. The data must not change until `release`, if it is not
 *  null, is called with `owner`. That happens once, even after a failure, on
 *  whichever thread drops the last builder, program or executable that needs
 *  the data. It must not fork, or call these functions. */
TAZZA_API tazza_status tazza_builder_lend_constant(
    tazza_builder *builder, const tazza_type *type, const void *data,
    void (*release)(void *owner), void *owner, tazza_value *value);

/** Appends and verifies an op, whose results are the `*num_results` values
 *  from `*first_result` on. `attributes` is a dictionary in MLIR's syntax, or
 *  null. After a failure the builder is as it was. */
TAZZA_API tazza_status tazza_builder_add_op(
    tazza_builder *builder, const char *name, const tazza_value *operands,
    int32_t num_operands, const char *attributes, tazza_value *first_result,
    int32_t *num_results);

/** Appends a call of a public function of another program, which is given as
 *  for tazza_program_parse. Results are as for tazza_builder_add_op. The new
 *  values of any arguments that it updates come last, in their order. */
TAZZA_API tazza_status tazza_builder_add_call(
    tazza_builder *builder, const char *text, size_t length, const char *name,
    const char *function, const tazza_value *operands, int32_t num_operands,
    tazza_value *first_result, int32_t *num_results);

/** Names a region within one builder. A region is built ahead of its op. */
typedef int32_t tazza_region;

/** Opens a region, which takes the ops and constants that follow. Those may use
 *  any value that is usable here. Its arguments are the values from
 *  `*first_argument` on: a tensor for each type, and a size for each null. */
TAZZA_API tazza_status tazza_builder_open_region(tazza_builder *builder,
                                                 const tazza_type *const *types,
                                                 int32_t num_types,
                                                 tazza_region *region,
                                                 tazza_value *first_argument);

/** Ends the innermost open region. Its values can no longer be used. */
TAZZA_API tazza_status tazza_builder_close_region(tazza_builder *builder,
                                                  const tazza_value *yielded,
                                                  int32_t num_yielded);

/** Discards a region that no op has taken, open or closed, and any in it. */
TAZZA_API tazza_status tazza_builder_drop_region(tazza_builder *builder,
                                                 tazza_region region);

/** As tazza_builder_add_op, for an op that takes closed regions. They must have
 *  been opened where the op now goes. */
TAZZA_API tazza_status tazza_builder_add_region_op(
    tazza_builder *builder, const char *name, const tazza_value *operands,
    int32_t num_operands, const char *attributes, const tazza_region *regions,
    int32_t num_regions, tazza_value *first_result, int32_t *num_results);

/** Sets the dtype, rank and sizes of `type` to those of a tensor value. */
TAZZA_API tazza_status tazza_builder_get_type(const tazza_builder *builder,
                                              tazza_value value,
                                              tazza_tensor *type);

/** Makes the program that returns `results`. The builder takes no more ops. */
TAZZA_API tazza_status tazza_builder_finish(tazza_builder *builder,
                                            const tazza_value *results,
                                            int32_t num_results,
                                            tazza_program **program);

/** The whole of tazza-opt. Unlike the rest, this prints and may exit. */
TAZZA_API int tazza_opt_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* TAZZA_COMPILER_H */
