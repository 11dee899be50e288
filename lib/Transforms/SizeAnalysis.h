//===- SizeAnalysis.h - Follows sizes through a function --------*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_TRANSFORMS_SIZEANALYSIS_H
#define TAZZA_TRANSFORMS_SIZEANALYSIS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tazza/Dialect/ShapeRule.h"

namespace mlir::tazza {

/// Expresses every tensor's shape in constants and index values, op by op in
/// program order. Sizes that an op requires to be equal become one value, so
/// shapes compare by identity and no equality is checked twice.
class SizeAnalysis {
public:
  enum class Requirements {
    /// Adds a `tazza.check` for each that is not known to hold.
    Check,
    /// Relies on checks made before.
    Assume
  };

  SizeAnalysis(func::FuncOp function, Requirements requirements);

  /// Lasts while a region of control flow is visited. What is learned there
  /// holds only if the region runs, and so is forgotten again.
  class Scope;

  /// Takes in the next op, with its regions. A `tensor.dim` loses its uses, and
  /// a `tensor.cast` stands for its operand.
  LogicalResult visit(Operation *op);

  /// The shape of an argument or of a visited op's result, as known so far.
  Shape getShape(Value tensor);
  Size resolve(Size size);

  /// Whether the two lists of sizes are known to multiply to the same.
  bool haveSameProduct(ArrayRef<Size> lhs, ArrayRef<Size> rhs);

  /// The sizes that an argument itself carries, whatever they are equal to.
  Shape getOwnShape(Value argument) const { return shapes.lookup(argument); }

private:
  class Rule;

  /// What the ops so far have established.
  struct Facts {
    /// A union-find forest. Constants are always roots.
    DenseMap<Value, Size> parents;
    SmallVector<Shape> validShapes;
    /// The dividends and divisors that the checks show to leave nothing.
    DenseSet<std::pair<Value, Value>> exactDivisions;
  };

  /// Also tells `outer` the shapes that the region yields.
  LogicalResult visitRegion(Region &region, Rule &outer);
  void unify(Size lhs, Size rhs);
  /// Notes that a tensor has this shape, and says whether one had it before.
  bool recordValid(ArrayRef<Size> shape);

  Requirements requirements;
  DenseMap<Value, Shape> shapes;
  Facts facts;
};

class SizeAnalysis::Scope {
public:
  /// Gives the arguments of a region of `tazza` control flow their shapes.
  Scope(SizeAnalysis &analysis, Region &region);
  Scope(const Scope &) = delete;
  ~Scope() { analysis.facts = std::move(outer); }

private:
  SizeAnalysis &analysis;
  Facts outer;
};

/// The first values of a loop's carries. A branch has none.
ValueRange getInits(Operation *controlFlow);

/// The pairs of sizes that are equal wherever `condition` holds.
SmallVector<std::pair<Value, Value>> getEqualities(Value condition);

/// Requires the shape that a rule gives a result to agree with what its type
/// claims, and returns what both say together.
Shape requireClaimedShape(ShapeRule &rule, Value result, const Shape &shape);

} // namespace mlir::tazza

#endif // TAZZA_TRANSFORMS_SIZEANALYSIS_H
