//===- PaddedRows.h - Arguments with gaps between their rows ----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_PADDEDROWS_H
#define TAZZA_EXPORT_PADDEDROWS_H

#include "core/Frame.h"

namespace tazza::runtime {

/// Points each argument that is row-major but for gaps at a dense copy, which
/// lives as long as `frame`. Fails as checkArguments does, before any copy.
tazza_status packPaddedRows(const tazza_function &function, Frame &frame,
                            const tazza_tensor *const *given,
                            tazza_tensor *arguments);

} // namespace tazza::runtime

#endif // TAZZA_EXPORT_PADDEDROWS_H
