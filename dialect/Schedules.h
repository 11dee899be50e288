//===- Schedules.h - What any schedule must be ------------------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_DIALECT_SCHEDULES_H
#define TAZZA_DIALECT_SCHEDULES_H

#include "mlir/IR/Operation.h"

namespace mlir::tazza {

/// Checks all that does not depend on `nest`, which is not yet verified itself.
/// The pass that carries a schedule out checks the rest.
LogicalResult verifySchedule(Operation *nest, Attribute schedule);

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_SCHEDULES_H
