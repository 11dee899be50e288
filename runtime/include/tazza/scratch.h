/*===- scratch.h - Where a call stops asking for memory -----------*- C -*-===*\
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
\*===----------------------------------------------------------------------===*/

#ifndef TAZZA_SCRATCH_H
#define TAZZA_SCRATCH_H

/** A poll, as in abi.h, that a function's `run` makes once it will allocate no
 *  more, and before it writes any result. Other runtimes take it for a
 *  TAZZA_POLL, so it needs no new version of the ABI. */
#define TAZZA_POLL_SCRATCH_TAKEN 3

#endif /* TAZZA_SCRATCH_H */
