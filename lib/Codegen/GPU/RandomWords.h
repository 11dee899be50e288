//===- RandomWords.h - Random words for a thread's lanes --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_RANDOMWORDS_H
#define TAZZA_CODEGEN_GPU_RANDOMWORDS_H

#include "Codegen/Common/Philox.h"
#include "Codegen/GPU/Launch.h"

namespace mlir::tazza::simt {

/// The words at `positions`. Consecutive ones share their blocks.
SmallVector<Value> emitRandomWords(Launch &launch, const PhiloxStream &stream,
                                   ArrayRef<Index> positions);

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_RANDOMWORDS_H
