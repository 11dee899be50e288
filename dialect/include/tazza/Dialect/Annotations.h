//===- Annotations.h - Attributes on other dialects' ops --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// The dialect verifies the type and the place of each, and refuses any other
// name that starts with "tazza.".

#ifndef TAZZA_DIALECT_ANNOTATIONS_H
#define TAZZA_DIALECT_ANNOTATIONS_H

#include "mlir/IR/OpDefinition.h"

namespace mlir::tazza {

/// On a declaration: the function that it is a derivative of, in one of three
/// ways, and the positions of the arguments concerned.
inline constexpr StringLiteral kGradAttr = "tazza.grad";
inline constexpr StringLiteral kVJPAttr = "tazza.vjp";
inline constexpr StringLiteral kJVPAttr = "tazza.jvp";
inline constexpr StringLiteral kWithRespectToAttr = "tazza.wrt";
/// On an argument: a string, and a string for each axis.
inline constexpr StringLiteral kArgumentNameAttr = "tazza.name";
inline constexpr StringLiteral kSizeNamesAttr = "tazza.sizes";
/// On a function: the positions of the scalars that a GPU takes from the host.
inline constexpr StringLiteral kHostArgumentsAttr = "tazza.host_arguments";
/// On a function: for each result, the position of the argument that it
/// overwrites, or -1.
inline constexpr StringLiteral kUpdatesAttr = "tazza.updates";

/// On a host program: the type that it had in the tazza dialect.
inline constexpr StringLiteral kSignatureAttr = "tazza.signature";
/// On a host program: its shape function, if that has been split off.
inline constexpr StringLiteral kShapeFunctionAttr = "tazza.shapes";
/// On a module whose kernels run on a GPU: an `#nvvm.target`.
inline constexpr StringLiteral kDeviceAttr = "tazza.device";
/// On a scalar that a kernel takes: the size of its scratch does not depend on
/// it.
inline constexpr StringLiteral kSizesNothingAttr = "tazza.sizes_nothing";
/// On a loop nest: a `#tazza.cpu_schedule`, or a schedule of another kind.
inline constexpr StringLiteral kScheduleAttr = "tazza.schedule";
/// On a branch in a nest: either side may be evaluated where it is not taken.
inline constexpr StringLiteral kSpeculatableAttr = "tazza.speculatable";
/// On an `scf.forall`: one task may run for long, and so has to poll.
inline constexpr StringLiteral kLongTasksAttr = "tazza.long_tasks";
/// On an `scf.forall`, and then on its function in LLVM: the loops of tiles
/// have their addresses in the form that they should keep.
inline constexpr StringLiteral kFinalAddressesAttr = "tazza.final_addresses";

LogicalResult verifyNoStrayAttributes(Operation *op);

/// An attribute that an op does not define needs a dialect's prefix. A
/// misspelled one would otherwise leave the default in force.
template <typename ConcreteType>
struct NoStrayAttributes : OpTrait::TraitBase<ConcreteType, NoStrayAttributes> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyNoStrayAttributes(op);
  }
};

/// An op with a formula that stays whole down to its kernel. The formula serves
/// the derivatives that it has no rule for.
template <typename ConcreteType>
struct HasOwnKernel : OpTrait::TraitBase<ConcreteType, HasOwnKernel> {};

/// An op whose regions are programs on tensors, as opposed to a nest's body.
template <typename ConcreteType>
struct HasSubprograms : OpTrait::TraitBase<ConcreteType, HasSubprograms> {};

} // namespace mlir::tazza

#endif // TAZZA_DIALECT_ANNOTATIONS_H
