//===- AccessAnalysis.h - How a kernel walks through memory -----*- C++ -*-===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef TAZZA_CODEGEN_ANALYSIS_ACCESSANALYSIS_H
#define TAZZA_CODEGEN_ANALYSIS_ACCESSANALYSIS_H

#include "Dispatch/Nests.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::tazza {

/// A constant times some dynamic sizes.
struct Stride {
  Stride(int64_t factor = 0) : factor(factor) {}

  Stride operator*(Size size) const;
  bool operator==(const Stride &other) const {
    return factor == other.factor && hasSizesOf(other);
  }
  bool hasSizesOf(const Stride &other) const;
  bool isZero() const { return factor == 0; }
  /// A guess at the magnitude, good for ordering loops.
  double estimate() const;

  int64_t factor;
  SmallVector<Value, 2> sizes;
};

/// A value as a function of a kernel's dimensions: linear in them, plus a part
/// about which all that is known is which of them it depends on.
struct IndexForm {
  bool dependsOn(unsigned dim) const {
    return opaque[dim] || !strides[dim].isZero();
  }

  SmallVector<Stride, 4> strides;
  llvm::SmallBitVector opaque;
};

struct Access {
  Value buffer;
  /// In elements from the start of the buffer.
  IndexForm offset;
  /// The value in the body that is loaded, or that stands for the output.
  Value element;
  bool isStore = false;
  bool isConditional = false;
};

/// What a schedule is chosen from: a kernel's sizes, strides and arithmetic,
/// but nothing of the ops that it came from.
class AccessAnalysis {
public:
  explicit AccessAnalysis(linalg::LinalgOp kernel);

  ArrayRef<Size> getExtents() const { return extents; }
  /// Stores come first.
  ArrayRef<Access> getAccesses() const { return accesses; }
  /// The position in its stream of each random word.
  ArrayRef<IndexForm> getRandomPositions() const { return randomPositions; }
  /// The time that the arithmetic for one point takes, in additions.
  int64_t getArithmeticCost() const { return arithmeticCost; }
  /// The bits in the widest element that varies from point to point.
  unsigned getWidestElement() const { return widestElement; }

  /// Whether holding `outer` at 0, while `inner` runs on through both ranges,
  /// computes the same as nesting the two.
  bool canCollapse(unsigned outer, unsigned inner) const;
  /// The forms that matter to some `values` of the body.
  SmallVector<IndexForm> getObserved(const SetVector<Value> &values) const;
  IndexForm getForm(Value value) const;

private:
  IndexForm getOffset(Value buffer, ArrayRef<IndexForm> indices);
  IndexForm add(const IndexForm &lhs, const IndexForm &rhs);
  IndexForm obscure(ArrayRef<IndexForm> operands);
  IndexForm analyze(Operation *op);
  void define(Value value, const IndexForm &form);

  Shape extents;
  IndexForm invariant;
  DenseMap<Value, IndexForm> forms;
  SmallVector<Access, 4> accesses;
  SmallVector<IndexForm, 1> randomPositions;
  /// The forms whose very values matter: offsets, and what else is computed
  /// from indices other than linearly. Each comes with the value that it gives.
  SmallVector<std::pair<Value, IndexForm>, 4> observed;
  Value current;
  int64_t arithmeticCost = 0;
  unsigned widestElement = 8;
};

} // namespace mlir::tazza

#endif // TAZZA_CODEGEN_ANALYSIS_ACCESSANALYSIS_H
