//===- RandomLanes.h - Random words, a vector at a time ---------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_CPU_EMIT_RANDOMLANES_H
#define TAZZA_CODEGEN_CPU_EMIT_RANDOMLANES_H

#include "Codegen/CPU/Emit/Lanes.h"
#include "Codegen/Math/Philox.h"

namespace mlir::tazza {

/// The words at `position`. Nearby positions share their blocks. This must be
/// built inside a task. Code that is not hot, such as a tail, is kept small.
Value emitRandomLanes(ImplicitLocOpBuilder &b, const PhiloxStream &stream,
                      const Lanes &position, int64_t numLanes, bool isHot);

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_CPU_EMIT_RANDOMLANES_H
