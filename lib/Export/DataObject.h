//===- DataObject.h - The object that holds constants -----------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_EXPORT_DATAOBJECT_H
#define TAZZA_EXPORT_DATAOBJECT_H

#include "Driver/ConstantStore.h"
#include "Target/Target.h"

namespace mlir::tazza {

/// A relocatable object that defines each symbol once, hidden from other
/// libraries. Constants that overlap in memory overlap there too.
std::string writeDataObject(ArrayRef<BoundConstant> constants,
                            const Target &target);

} // namespace mlir::tazza

#endif // TAZZA_EXPORT_DATAOBJECT_H
