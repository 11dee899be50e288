//===- PaddedRows.h - Tensors with gaps between their rows ------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_PADDEDROWS_H
#define TAZZA_EXPORT_PADDEDROWS_H

#include "core/Frame.h"

namespace tazza::runtime {

/// Stands dense memory in for each tensor of a call that is row-major but for
/// gaps. What is wrong with any other is left for the call to find.
struct PaddedRows {
  /// Copies such arguments. Fails as checkArguments does, before any copy.
  tazza_status packArguments();
  /// Finds room for such results.
  tazza_status replaceResults();
  /// Checks that none which is written overlaps another tensor, unless only in
  /// the gaps of either.
  tazza_status checkOverlaps() const;
  /// Copies those that the call has written back, and leaves the gaps alone.
  void unpack() const;

  const tazza_function &function;
  /// It owns the dense memory.
  Frame &frame;
  /// The arguments and then the results: the caller's, and the call's, which
  /// start out equal to those.
  const tazza_tensor *const *given;
  tazza_tensor *tensors;
};

} // namespace tazza::runtime

#endif // TAZZA_EXPORT_PADDEDROWS_H
