//===- RandomWords.h - Random words for a thread's lanes --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_GPU_EMIT_RANDOMWORDS_H
#define TAZZA_CODEGEN_GPU_EMIT_RANDOMWORDS_H

#include "Codegen/GPU/Emit/Launch.h"
#include "Codegen/Math/Philox.h"

namespace mlir::tazza::simt {

/// The words at `positions`, each in its stream. Consecutive ones of one stream
/// share their blocks.
SmallVector<Value> emitRandomWords(Launch &launch,
                                   ArrayRef<PhiloxStream> streams,
                                   ArrayRef<Index> positions);

} // namespace mlir::tazza::simt

#endif // TAZZA_CODEGEN_GPU_EMIT_RANDOMWORDS_H
